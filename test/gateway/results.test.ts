import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { pipeline, UsageError, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, type Site } from '../support/harness.ts';
import { gatewayOn } from './served.ts';

const missing = `${import.meta.dirname}/no such folder/rates.csv`;
/** A stack, a line of one, or a part of a path of this machine. */
const leak = /"stack"|\\n +at |test\/gateway|no such folder|node_modules/;

function read(): never {
  try {
    readFileSync(missing);
  } catch (cause) {
    const fields = { status: 503, attempts: [{ log: (cause as Error).stack }], file: missing };
    throw Object.assign(new Error(`No rates: ${(cause as Error).message}`, { cause }), fields);
  }
  throw new Error('The file was there.');
}

const origin = `${import.meta.dirname}/rates.sql:3`;
const pipelines = [
  pipeline('failed', (flow, input: Ref) => flow.step('read', input, read, { origin })),
  pipeline('lossy', (flow, rows: Ref<number[]>) => flow.map('read', rows, read, { onError: 'deadLetter' })),
  pipeline('spawned', (flow, input: Ref) =>
    flow.step('read', input, () =>
      execFileSync(process.execPath, ['-e', 'fs.readFileSync(process.argv[1])', missing], { stdio: 'pipe' }),
    ),
  ),
  pipeline('fallen', (flow, input: Ref) =>
    flow.timein('rates', 60_000, {
      primary: (inner) => inner.step('first', input, read),
      fallback: (inner) => inner.step('second', input, read),
    }),
  ),
  pipeline('merged', (flow, input: Ref) =>
    flow.union('rates', [flow.step('first', input, read), flow.step('second', input, read)]),
  ),
  pipeline('caught', (flow, rows: Ref<string[]>) => {
    const { errors } = flow.capture('try', (inner) => inner.map('read', rows, read));
    return flow.step('report', errors, (errors) => ({ errors, why: new Map([['first', errors[0]?.failure.cause]]) }));
  }),
];

async function serving(site: Site) {
  const runtime = await site.onlineCaller(await site.worker(pipelines));
  return { runtime, ...(await gatewayOn(site, runtime, { apis: { rates: 'failed' } })) };
}

onBothEngines("a run's result over HTTP", (it) => {
  it('has no stack trace or path, in any failure of it', async ({ site }) => {
    const { api } = await serving(site);
    for (const { name } of pipelines) {
      const run = await api.post('/runs', { pipeline: name, input: ['a'] });
      const online = await api.post('/runs', { pipeline: name, input: ['a'], durable: false });
      for (const { text } of [run, online, await api.get(`/runs/${run.json.id}/result`)]) {
        expect(text).toContain('ENOENT');
        expect(text).not.toMatch(leak);
      }
    }
    for (const { text } of [await api.post('/rates'), await api.post('/letters/replay', { all: true })]) {
      expect(text).toContain('ENOENT');
      expect(text).not.toMatch(leak);
    }
  });

  it('keeps the reason, while inspection and letters keep everything', async ({ site }) => {
    const { api } = await serving(site);
    const { id, failure } = (await api.post('/runs', { pipeline: 'failed' })).json;
    expect(failure).toMatchObject({
      path: 'failed/read',
      origin: 'rates.sql:3',
      message: "No rates: ENOENT: no such file or directory, open '[path]'",
      fields: { status: 503, file: '[path]' },
      cause: { code: 'ENOENT', fields: { syscall: 'open', path: '[path]' } },
    });
    const whole = { stack: expect.stringContaining('results.test.ts'), cause: { fields: { path: missing } } };
    expect((await api.get(`/runs/${id}`)).json.children[0].failure).toMatchObject({ ...whole, origin });
    const { losses } = (await api.post('/runs', { pipeline: 'lossy', input: [1] })).json;
    expect((await api.get(`/letters/${losses[0].deadLetterIds[0]}`)).json.failure).toMatchObject(whole);
  });

  it("leaves the caller's own data as it is", async ({ site }) => {
    const { api } = await serving(site);
    const row = { message: 'See /home/ann/notes.txt', stack: 'a\n    at b' };
    expect((await api.post('/runs', { pipeline: 'caught', input: [row] })).json.value.errors[0].input).toEqual(row);
  });

  it("has a program's output as text, without its paths", async ({ site }) => {
    const { api } = await serving(site);
    const { failure } = (await api.post('/runs', { pipeline: 'spawned' })).json;
    expect(failure.fields.stderr).toEqual(expect.stringContaining("no such file or directory, open '[path]'"));
  });

  it('leaves rows as they are, though they have some fields of a failure', async ({ site }) => {
    const { api } = await serving(site);
    const rows = [
      { message: 'See /home/ann', classes: ['spam'], fields: { home: '/home/ann' }, stack: 'MERN' },
      { message: 'See /home/ann', classes: [], fields: {} },
      { message: 'Hello', classes: [], fields: null, code: 7 },
      { message: 'See /home/ann', classes: ['Error'], fields: {}, origin: { country: 'SE' } },
    ];
    const { value } = (await api.post('/runs', { pipeline: 'caught', input: rows })).json;
    expect(value.errors.map(({ input }: { input: unknown }) => input)).toEqual(rows);
  });

  it('has no path in an error, nor does a probe', async ({ site }) => {
    const { api, runtime } = await serving(site);
    vi.spyOn(runtime, 'run').mockRejectedValue(new UsageError('Cannot open the store in /srv/store: it is full.'));
    vi.spyOn(runtime, 'ready').mockRejectedValue(new Error('nats://store.example:4222 does not answer.'));
    const answers = [await api.post('/runs', { pipeline: 'failed' }), await api.send('/readyz')];
    expect(answers.map(({ json }) => json.error.message)).toEqual([
      'Cannot open the store in [path]: it is full.',
      'The worker is not ready.',
    ]);
  });
});
