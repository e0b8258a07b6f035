import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline, type Ref, type Runtime } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { collect, refusingRow, same } from './helpers.ts';

const echo = pipeline('echo', (flow, input: Ref) => flow.step('a', input, same));
const calling = (name: string, callee: string) =>
  pipeline(name, (flow, input: Ref) => flow.call('next', callee, input));

/** The class and the message of the error that `call` rejects with. The patterns below hold it to one line. */
function refusal(call: Promise<unknown>): Promise<string> {
  return call.then(() => 'accepted', String);
}

onBothEngines('Wrong usage', (it) => {
  it('refuses a cycle of calls by name when the runtime opens', async ({ site }) => {
    expect(await refusal(site.worker([calling('a', 'b'), calling('b', 'a')]))).toMatch(
      /^DefinitionError: .*cycle, a → b → a.*$/,
    );
  });

  it('refuses a call to a missing pipeline when the runtime opens', async ({ site }) => {
    expect(await refusal(site.worker([calling('a', 'ecoh'), echo]))).toMatch(
      /^DefinitionError: a\/next: .*'ecoh'.*Did you mean 'echo'\?$/,
    );
  });

  it('refuses two pipelines of one name', async ({ site }) => {
    expect(await refusal(site.worker([echo, pipeline('echo', (_, input: Ref) => input)]))).toMatch(
      /^DefinitionError: echo: .*$/,
    );
  });

  it('refuses an unknown option of the runtime, and a wrong value', async ({ site }) => {
    expect(await refusal(site.open({ concurency: 2 } as never))).toMatch(
      /^UsageError: .*'concurency'.*Did you mean 'concurrency'\?$/,
    );
    expect(await refusal(site.open({ concurrency: 0 }))).toMatch(/^UsageError: .*concurrency is 0.*$/);
  });

  it.for<[string, (runtime: Runtime) => Promise<unknown>, string]>([
    ['an unknown pipeline', (runtime) => runtime.run('ecoh', 1), "'ecoh'"],
    ['an unknown pipeline to submit', (runtime) => runtime.submit('ecoh', 1), "'ecoh'"],
    ['an unknown option of a run', (runtime) => runtime.run('echo', 1, { deadline: 5 } as never), "'deadline'"],
    ['a negative deadline', (runtime) => runtime.run('echo', 1, { deadlineMs: -5 }), 'deadlineMs'],
    ['params that are not plain values', (runtime) => runtime.run('echo', 1, { params: { a: [] } as never }), 'params'],
    ['an unknown filter', (runtime) => runtime.runs({ state: 'failed' } as never), "'state'"],
    ['an unknown status', (runtime) => runtime.runs({ status: 'broken' as never }), "'broken'"],
    ['a cursor that it never gave', (runtime) => runtime.runs({ cursor: 'page two' }), 'cursor'],
    ['an unknown filter of letters', (runtime) => runtime.deadLetters.discard({ runId: 'x' } as never), "'runId'"],
    ['an unknown option of a replay', (runtime) => runtime.deadLetters.replay({}, { dry: true } as never), "'dry'"],
  ])('refuses %s, and names it', async ([, call, named], { site }) => {
    const message = await refusal(call(await site.worker([echo])));

    expect(message).toMatch(/^UsageError: .*$/);
    expect(message).toContain(named);
  });

  it('refuses an unknown run in every call, whatever its id looks like', async ({ site }) => {
    const { id: real } = await site.run(echo, 1);
    const client = await site.client();

    for (const id of ['nothing', 'abc123-0', 'a.b > *', `${real}7`]) {
      const calls = [
        client.result(id),
        client.inspect(id),
        client.cancel(id),
        collect(client.watch(id)),
        collect(client.rows(id)),
      ];
      const messages = await Promise.all(calls.map(refusal));
      expect(messages.filter((message) => !message.startsWith('UsageError: ') || !message.includes(id))).toEqual([]);
    }
  });

  it('refuses an unknown letter in every call', async ({ site }) => {
    const { id: run } = await site.run(echo, 1);
    const { deadLetters } = await site.client();

    for (const id of ['nothing', 'abc123-0.1', `${run}.1`]) {
      const messages = await Promise.all(
        [deadLetters.get(id), deadLetters.replay([id]), deadLetters.discard([id])].map(refusal),
      );
      expect(messages.filter((message) => !message.startsWith('UsageError: ') || !message.includes(id))).toEqual([]);
    }
  });

  it('refuses one edited input for many letters, and a replay that no worker could run', async ({ site }) => {
    const worker = await site.worker([
      pipeline('held', (flow, rows: Ref<number[]>) =>
        flow.map('m', rows, refusingRow(1, 2), { onError: 'deadLetter' }),
      ),
    ]);
    const { id } = await worker.run('held', [1, 2]);
    const { deadLetters } = await site.client();

    expect(await refusal(deadLetters.replay({ run: id }, { input: 3 }))).toMatch(/^UsageError: .*input.*$/);
    expect(await refusal(deadLetters.replay({ run: id }, { version: 'v9' }))).toMatch(/^UsageError: .*v9.*$/);
    await worker.close();
    expect(await refusal(deadLetters.replay({ run: id }))).toMatch(/^UsageError: .*held.*$/);
  });

  it('refuses a run once it is closed, and can be closed twice', async ({ site }) => {
    const runtime = await site.worker([echo]);
    await runtime.close();
    await runtime.close();

    expect(await refusal(runtime.run(echo, 1))).toMatch(/^UsageError: .*closed.*$/);
  });

  it.for<[string, string | undefined, RegExp]>([
    ['is missing', undefined, /^UsageError: There is no module .*flow\.ts.*$/],
    ['does not parse', 'export const = ;', /^UsageError: .*flow\.ts does not load: .*$/],
    ['throws', "throw new Error('no token');", /^UsageError: .*flow\.ts does not load: no token$/],
    ['imports what is not there', "import './absent.ts';", /^UsageError: .*flow\.ts does not load: .*absent.*$/],
    ['exports no pipeline', 'export const n = 1;', /^UsageError: .*flow\.ts exports no pipeline.*$/],
  ])('refuses a module that %s', async ([, source, message], { site }) => {
    const path = join(site.dir, 'flow.ts');
    if (source !== undefined) await writeFile(path, source);

    expect(await refusal(site.open({ modules: [path] }))).toMatch(message);
  });
});
