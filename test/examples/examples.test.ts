import { join } from 'node:path';
import { expect, it } from 'vitest';
import { root, Shell } from '../cli/shell.ts';

const films = join(root, 'node_modules/vega-datasets/data/movies.json');
const example = (file: string): string => join(root, 'examples', file);

it('the demo shows each kind of recovery, on one screen', async () => {
  const jiti = join(root, 'node_modules/jiti/lib/jiti-cli.mjs');
  const { status, stdout, stderr } = await new Shell().spawn(process.execPath, [jiti, example('recommend/demo.ts')])
    .ended;
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  const results = Array.from(stdout.matchAll(/^ +(succeeded|degraded): (.*)/gm), ([, status, top]) => ({
    status,
    top,
  }));
  expect(results.map(({ status }) => status)).toEqual(['succeeded', 'succeeded', 'degraded', 'degraded', 'succeeded']);
  expect(results[3]?.top).not.toBe(results[0]?.top);
  expect(results[4]?.top).toBe(results[0]?.top);
  expect(stdout).toMatch(/took 2 attempts.*popular +failed.*recommend\/popular, attempt 3.*Revision 2/s);
  const lines = stdout.trimEnd().split('\n');
  expect(lines.length).toBeLessThanOrEqual(45);
  expect(lines.filter((line) => line.length > 100)).toEqual([]);
});

it('enrich holds back ten titles, and the fix pays for only those', async () => {
  const shell = new Shell();
  const first = await shell.run('run', example('enrich/pipeline.ts'), '--input', films, '--output', 'films.jsonl');
  expect(first.status).toBe(3);
  expect(first.stderr).toMatch(/enrich\/slug: 10 held as dead letters.*paid for 3191 calls/s);

  const healed = await shell.run(
    'dlq',
    'replay',
    '--pipeline',
    'enrich',
    '-m',
    example('enrich/fixed.ts'),
    '--output',
    'films.jsonl',
  );
  expect(healed).toMatchObject({ status: 0, stderr: expect.stringContaining('paid for 10 calls') });
  const lines = shell.read('films.jsonl').trimEnd().split('\n');
  expect(lines).toHaveLength(3201);
  expect(JSON.parse(lines[22] ?? '')).toMatchObject({ Title: 1941, slug: '1941' });
});

it('iterate captures unusable films and loops until nothing stands out, or raises', async () => {
  const shell = new Shell();
  const run = ['run', example('iterate/pipeline.ts'), '--input', films];
  expect(await shell.json(...run)).toMatchObject({
    status: 'degraded',
    value: { typical: 3034, outliers: 112, unusable: 55 },
  });
  expect(await shell.json(...run, '--param', 'max_unusable=10')).toMatchObject({
    status: 'failed',
    failure: { code: 'TOO_MANY_UNUSABLE', message: '55 films have no usable figures, and only 10 may.' },
  });
});
