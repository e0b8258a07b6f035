import { openRuntime } from 'spillway';
import { describe, expect, it, onTestFinished } from 'vitest';
import { eventually, fixture, runIdIn, Shell } from './shell.ts';

const module = fixture('stray.mjs');
const sources = ['a promise', 'a timer', 'an emitter', 'an abort listener'];

describe('A stray error', () => {
  it('is logged by run with its stack and without credentials, and costs no result', async () => {
    const { status, stdout, stderr } = await new Shell().run('run', module, 'noisy', '--allow-degraded');

    expect({ status, value: JSON.parse(stdout) }).toEqual({
      status: 0,
      value: { leaked: [1, 1, 1, 1, 1, 1], innocent: expect.any(Number) },
    });
    for (const source of sources) expect(stderr).toMatch(new RegExp(`Error: from ${source}\\n +at .*stray\\.mjs`));
    expect(stderr).toContain('work goes on: only text');
    expect(stderr).toContain('work goes on: The URL is not valid');
    expect(stderr).toContain('postgres://[redacted]@db/x is down');
    expect(stderr).not.toContain('s3cr3t');
  });

  it.for(['worker', 'worker --processes 1', 'serve --port 0'])(
    'is logged by %s, whose process goes on',
    async (command) => {
      const shell = new Shell();
      const worker = shell.start(...command.split(' '), module, '--dir', 'store', '--json');
      const pid = Number(await worker.printed(/"pids":\[(\d+)/));
      const client = await openRuntime({ dir: `${shell.dir}/store` });
      onTestFinished(() => client.close());

      const result = client.run('noisy', null);
      result.catch(() => {});

      for (const source of sources) await worker.printed(new RegExp(`"stack":"Error: from ${source}\\\\n`), 10_000);
      expect((await result).value).toMatchObject({ innocent: pid });
      worker.child.kill('SIGTERM');
      expect(await worker.ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining('s3cr3t') });
    },
  );

  it('is logged by dlq replay, which heals the run', async () => {
    const shell = new Shell();
    const id = runIdIn(await shell.run('run', module, 'replayed'));

    const { status, stderr } = await shell.run('dlq', 'replay', '--run', id, '--module', module);

    expect({ status, stderr }).toEqual({ status: 0, stderr: expect.stringContaining('Error: from a timer') });
  });

  it('is logged once for each place, and the rest of a flood is counted', async () => {
    const { status, stdout, stderr } = await new Shell().run('run', module, 'flood');

    expect({ status, stdout }).toEqual({ status: 0, stdout: '1000\n' });
    expect(stderr.match(/(?<=^error ).*/gm)).toEqual([
      'Nothing caught this error, and work goes on: lost 0',
      'Nothing caught this error, and work goes on: late 0',
      'More errors that nothing caught: 1998.',
    ]);
    expect(stderr).not.toContain('Warning');
  });

  it('fails the one call that it leaves with no way to end, under its policy', async () => {
    const { status, stdout, stderr } = await new Shell().run('run', module, 'stranding');

    expect({ status, value: JSON.parse(stdout) }).toEqual({ status: 3, value: [1, 3] });
    expect(stderr).toMatch(/SyntaxError: .*\n.*JSON\.parse[^]*logic NEVER_SETTLED/);
  });

  it("does not keep a command from ending when it strands a handler's close", async () => {
    const { status, stdout, stderr } = await new Shell().run('run', module, 'never-closes');

    expect({ status, stdout }).toEqual({ status: 0, stdout: expect.stringContaining('done') });
    expect(stderr).toContain('Closing the handler NeverCloses threw.');
  });

  it('costs nothing when nobody reads the output or the log any more', async () => {
    const shell = new Shell();
    const { child, ended } = shell.start('run', module, 'flood');
    child.stdout.destroy();
    child.stderr.destroy();

    expect((await ended).status).toBe(0);
    await eventually(async () => expect((await shell.run('runs')).stdout).toContain('succeeded'));
  });

  it("ends the command with status 1 if it is a bug of Spillway's own", async () => {
    const { status, stderr } = await new Shell().run('run', module, 'own-bug');

    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(/bug of its own:\nTypeError/) });
  });

  it('ends the command with status 1 while a module is loading, and prints no credentials', async () => {
    const { status, stderr } = await new Shell().run('run', fixture('stray-on-load.mjs'));

    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(/stops:\nError: cannot connect\n/) });
    expect(stderr).not.toContain('s3cr3t');
  });
});
