import { pipeline, PipelineError, type Ref } from 'spillway';

/** Past the size at which a value goes to a blob. */
const blobLength = 150_000;

export const plain = pipeline('plain', (flow, n: Ref<number>) => {
  const doubled = flow.step('double', n, (n) => n * 2);
  return flow.step('halve', doubled, (n) => n / 2);
});

export const bulky = pipeline('bulky', (flow, n: Ref<number>) => {
  const padded = flow.step('pad', n, (n) => String(n).padStart(blobLength, '0'));
  return flow.step('trim', padded, (text) => Number(text));
});

export const lossy = pipeline('lossy', (flow, n: Ref<number>) => {
  const refuseNull = (row: number | null) => {
    if (row === null) throw new PipelineError('A bad row.', { kind: 'invalidData' });
    return row;
  };
  const rows = flow.step('rows', n, (n) => [n, null]);
  return flow.step('only', flow.map('check', rows, refuseNull, { onError: 'deadLetter' }), ([n]) => n);
});

// Workers are started with --expose-gc.
process.on('SIGUSR2', () => {
  globalThis.gc?.();
  console.error(`memory ${JSON.stringify(process.memoryUsage())}`);
});
