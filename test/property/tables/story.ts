// One run of a generated pipeline, with takeovers and then a healing, on any engine.
import { tablesIn, tableStream, type Table } from '@spillway/values';
import { sleep, type Clock } from '@spillway/base';
import { pipeline, type Pipeline, type Ref, type RowStream, type Runtime } from 'spillway';
import { expect } from 'vitest';
import { aborted, collect } from '../../conformance/helpers.ts';
import { Process } from '../../simulation/process.ts';
import { World } from '../../simulation/world.ts';
import type { Site } from '../../support/harness.ts';
import { Parts, stages, type Hook, type Row, type Setting } from './stages.ts';

export interface Story {
  readonly settings: readonly Setting[];
  /** Whether a source reads the file. Otherwise it is the run's input. */
  readonly hasSource: boolean;
  /** In each revision, the worker that makes one of these calls is replaced. */
  readonly takeoverCalls: readonly number[];
  /** Whether a letter of the first stage, if it has one for a row, is replayed with another `note`. */
  readonly edits: boolean;
  readonly seed: number;
}

export interface Ending {
  readonly rows: RowStream;
  readonly editedId: number | undefined;
}

const bystander: Row = { id: 0 };

function pipelineOf({ settings, hasSource }: Story, input: RowStream<Row>, hook: Hook): Pipeline {
  return pipeline('p', (flow, given: Ref<Row[]>) =>
    settings.reduce(
      (rows, setting) => stages[setting.kind].build(flow, rows, new Parts(setting, hook)),
      hasSource ? flow.source('read', given, (rows) => (rows.length === 0 ? input : rows)) : given,
    ),
  );
}

/** Gives a function that says, at each call of a handler, whether its worker is to be replaced. */
function takeoversOf({ takeoverCalls }: Story): (revision: number) => boolean {
  const calls = new Map<number, number>();
  return (revision) => takeoverCalls.includes(calls.set(revision, (calls.get(revision) ?? 0) + 1).get(revision) ?? 0);
}

/** The same tables, read once, so that virtual time need not wait for a disk. */
async function inMemory<T>(rows: RowStream<T>): Promise<RowStream<T>> {
  const tables = await collect(tablesIn(rows) as AsyncIterable<Table>);
  return tableStream(async function* () {
    yield* await Promise.resolve(tables);
  });
}

async function editOneRow(client: Runtime, run: string, { name }: Setting): Promise<number | undefined> {
  const [letter] = (await client.deadLetters.list({ run, path: `p/${name}`, limit: 1 })).items;
  const row = letter?.input as Row | undefined;
  if (!letter || row?.id === undefined) return undefined;
  await client.deadLetters.replay(letter.id, { input: { ...row, note: 'edited' }, rerunSteps: true });
  return row.id;
}

async function tell(client: Runtime, story: Story, input: RowStream<Row>): Promise<Ending> {
  // Small inputs that are submitted together share a batch, out of which a run is moved after two crashes.
  const [run] = await Promise.all([client.submit('p', story.hasSource ? [] : input), client.submit('p', [bystander])]);
  let { status } = await client.result(run);
  const first = story.settings[0] as Setting;
  const editedId = story.edits && first.kind.startsWith('map ') ? await editOneRow(client, run, first) : undefined;
  if ((await client.deadLetters.list({ run, limit: 1 })).items.length > 0)
    status = (await client.deadLetters.replay({ run }, { rerunSteps: true }))[0]?.status as typeof status;
  expect(['succeeded', 'degraded']).toContain(status);
  expect((await client.deadLetters.list({ run })).items).toEqual([]);
  return { rows: await inMemory(client.rows(run)), editedId };
}

/** On simulated workers, which are killed, make many checkpoints, and may send each other their tasks. */
export async function onMemoryEngine(story: Story, file: RowStream<Row>): Promise<Ending> {
  const input = await inMemory(file);
  const world = new World(story.seed, {});
  const isTakenOver = takeoversOf(story);
  let [started, calls] = [0, 0];
  async function startWorker(): Promise<void> {
    const hookOn =
      (clock: Clock): Hook =>
      ({ revision }) => {
        if (isTakenOver(revision)) void startWorker().then(() => worker.kill(100));
        // Slow calls make their chunks report in parts, and are hedged.
        return ++calls % 97 === 1 ? sleep(clock, 1100) : undefined;
      };
    const pipelinesOn = (clock: Clock): Pipeline[] => [pipelineOf(story, input, hookOn(clock))];
    const placement = world.dice.pick(['auto', 'remote'] as const);
    const worker: Process = new Process(world, `w${++started}`, pipelinesOn, { placement });
    await worker.start();
  }
  const client = new Process(world, 'client', () => [], {});
  let hasEnded = false;
  const told = Promise.all([startWorker(), client.start()]).then(() => tell(client.runtime, story, input));
  void Promise.allSettled([told]).then(() => (hasEnded = true));
  await world.timeline.runUntil(() => hasEnded);
  return told;
}

export async function onSite(story: Story, input: RowStream<Row>, site: Site): Promise<Ending> {
  const isTakenOver = takeoversOf(story);
  const replacements: Promise<unknown>[] = [];
  async function startWorker(): Promise<Runtime> {
    const hook: Hook = (ctx) => {
      if (!isTakenOver(ctx.revision)) return undefined;
      replacements.push(opened.then((worker) => worker.close()).then(startWorker));
      return aborted(ctx);
    };
    const opened = site.worker([pipelineOf(story, input, hook)]);
    return opened;
  }
  await startWorker();
  const ending = await tell(await site.client(), story, input);
  await Promise.all(replacements);
  return ending;
}
