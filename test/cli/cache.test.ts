import { expect, it } from 'vitest';
import { expectRefusal, fixture, onBothEngines, runIdIn } from './shell.ts';

onBothEngines('spillway cache', (newShell) => {
  it('counts and clears the results that a run reuses', async () => {
    const shell = newShell();
    const run = (rows: number[]) =>
      shell.run(
        'run',
        fixture('../../conformance/fixtures/cached.ts'),
        '-i',
        shell.write('in.json', rows),
        '-p',
        'calls=calls',
      );
    await run([1, 2]);

    const second = await run([1, 2, 3]);

    expect((await shell.run('inspect', runIdIn(second))).stdout).toMatch(/double .* 2 cache hits/);
    expect((await shell.run('cache', 'stats')).stdout).toMatch(
      /^ENTRIES +BYTES +USED +PATH\n +3 .* isolated\/double\n$/,
    );
    expectRefusal(await shell.run('cache', 'clear', '--path', 'triple'), /Choose from: isolated\/double/);
    const cleared = await shell.run('cache', 'clear', '--pipeline', 'isolated', '--path', 'double');
    expect(cleared.stdout).toBe('Removed 3 entries of isolated/double.\n');
    await run([2]);
    expect(shell.read('calls')).toBe('1 thread\n2 thread\n3 thread\n2 thread\n');
  });
});
