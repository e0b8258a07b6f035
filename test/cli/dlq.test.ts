import type { DeadLetter, Page, RunOutcome } from 'spillway';
import { expect, it } from 'vitest';
import { expectRefusal, fixture, onBothEngines, runIdIn, Shell } from './shell.ts';

const module = fixture('pipelines.ts');

async function degraded(shell: Shell, pipeline: string, rows: number[]): Promise<string> {
  return runIdIn(await shell.run('run', module, pipeline, '--input', shell.write('in.json', rows)));
}

onBothEngines('dlq', (newShell) => {
  it('groups, lists, shows, edits and discards letters', async () => {
    const shell = newShell();
    const id = await degraded(shell, 'doubled', [-1, -2, -3, 4]);
    expect((await shell.run('dlq', 'list')).stdout).toMatch(
      /2 +1 +doubled\/double\S* +\S+ +-2 +invalidData NEGATIVE: .*\n +1 +1 +doubled\/double\S* +\S+ +-1 +invalidData MINUS_ONE/,
    );
    expect((await shell.run('inspect', id)).stdout).toMatch(/double +degraded .* 3 lost, invalidData/);
    const { items } = await shell.json<Page<DeadLetter>>('dlq', 'list', '--letters', '--code', 'MINUS_ONE');
    expect(items.map(({ input }) => input)).toEqual([-1]);
    const letter = items[0]?.id ?? '';
    expect((await shell.run('dlq', 'show', letter)).stdout).toMatch(/: open\n\nInput\n +-1\n.*-1 is negative/s);

    expect(await shell.json('dlq', 'discard', '--code', 'NEGATIVE')).toEqual({ discarded: 2 });
    await shell.run('dlq', 'replay', letter, '-m', module, '-i', shell.write('edit.json', 10), '-o', 'out.json');
    expect(JSON.parse(shell.read('out.json'))).toEqual([20, 8]);
    expect(await shell.run('dlq', 'list', '--run', id)).toMatchObject({
      stdout: '',
      stderr: 'No open dead letters.\n',
    });
  });

  it('exports every page, and replays the letters of many runs in one command', async () => {
    const shell = newShell();
    await degraded(shell, 'doubled', Array<number>(2500).fill(-2));
    await degraded(shell, 'doubled', [-3]);
    const lines = (await shell.run('dlq', 'export')).stdout.trimEnd().split('\n');
    expect(new Set(lines.map((line) => (JSON.parse(line) as DeadLetter).id)).size).toBe(2501);
    expect(await shell.paste('spillway dlq export | head -c 1')).toEqual({ status: 0, stdout: '{', stderr: '' });

    expectRefusal(await shell.run('dlq', 'replay', '--all', '-m', module, '-o', 'out.json'), /Add --run RUN/);
    expect(await shell.run('dlq', 'replay', '--all', '-m', module, '-p', 'lenient=true')).toMatchObject({
      status: 0,
      stderr: 'Replayed 2 runs: 2 succeeded.\n',
    });
  });

  it('repeats a step only when asked, and replays on the worker that is asked for', async () => {
    const shell = newShell();
    const run = await shell.run('run', module, 'summed', '--input', shell.write('in.json', [1, -2]));
    expect(run.stderr).toMatch(/would repeat summed\/sum, .* add: --rerun-steps\n$/);
    const id = runIdIn(run);
    const replay = ['dlq', 'replay', '--run', id, '--param', 'lenient=true'];
    expectRefusal(await shell.run(...replay), /worker/);
    await shell.worker(module, '--worker-version', 'v2');
    const planned = await shell.run(...replay, '--dry-run');
    expect(planned.stdout).toMatch(/summed\/sum +Blocks the replay/);
    expect(planned.stderr).toContain('add: --rerun-steps');
    expectRefusal(await shell.run(...replay), /summed\/sum/);
    const healed = await shell.json<Page<RunOutcome>>(
      ...replay,
      '--rerun-steps',
      '--fresh-keys',
      '--worker-version',
      'v2',
    );
    expect(healed.items).toMatchObject([{ id, status: 'succeeded', revision: 2 }]);
  });
});

it("shows a row's last column in the list, and a stack that ends at the handler", async () => {
  const shell = new Shell();
  const text = 'bad, and only its very end says why: CHF';
  await shell.run('run', module, 'shouting', '-i', shell.write('in.json', [text]));
  const listed = await shell.run('dlq', 'list');
  expect(listed.stdout).toContain(`"${text}"`);
  const shown = await shell.paste(/spillway dlq show .*/.exec(listed.stderr)?.[0] ?? expect.fail(listed.stderr));
  expect(shown.stdout.match(/^ +at .*/gm)).toEqual([expect.stringContaining('fixtures/pipelines.ts')]);
  expect(shown.stderr).toContain('add --module MODULE');
});

it('lists single letters when it is asked for a page of them', async () => {
  const shell = new Shell();
  const id = await degraded(shell, 'doubled', [-1, -2]);
  expect(await shell.json('dlq', 'list', '--limit', '1')).toMatchObject({
    items: [{ id: `${id}.1` }],
    next: expect.any(String),
  });
});

it('leads from the list of runs to the input that failed, one pasted hint at a time', async () => {
  const shell = new Shell();
  const run = await shell.run('run', module, 'doubled', '--dir', 'store', '-i', shell.write('in.json', [1, -7]));
  expect(run.stderr).not.toContain('--rerun-steps');
  let step = await shell.run('runs', '--dir', 'store');
  for (const command of ['inspect', 'dlq list', 'dlq show']) {
    step = await shell.paste(new RegExp(`spillway ${command} .*`).exec(step.stderr)?.[0] ?? expect.fail(step.stderr));
  }
  expect(step.stdout).toMatch(/of doubled\/double.*Input\n +-7\n.*-7 is negative/s);
  expect(step.stderr).toMatch(/spillway dlq replay \S+ --dir store/);
});

it('keeps the types of an edited input, but for the columns that are declared', async () => {
  const shell = new Shell();
  const typed = fixture('typed.mjs');
  await shell.run('run', typed);
  const { input } = JSON.parse((await shell.run('dlq', 'export')).stdout) as { input: object };
  const edit = shell.write('edit.json', { ...input, ok: true, id: 2 });
  await shell.run('dlq', 'replay', '--all', '-m', typed, '-i', edit, '--columns', 'code:integer', '-o', 'out.json');
  expect(JSON.parse(shell.read('out.json'))).toEqual([['Boolean', 'Date', 'BigInt', 'Number']]);
});
