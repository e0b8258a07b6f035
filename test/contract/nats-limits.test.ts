import { isEngineError, type Engine } from '@spillway/engine';
import { DiscardPolicy, RetentionPolicy, StorageType } from 'nats';
import { describe, expect, it } from 'vitest';
import { logsStreamOf } from '../support/nats-server.ts';
import { all, bytesOf, eventually, numbers, textsIn } from './contract-kit.ts';
import { engineForTest, onceAvailable, refusalOf, serverForTest } from './nats-kit.ts';
import { recordingLogger, streamsAt } from './nats-setup-kit.ts';

const LOGS = logsStreamOf();

/** Whether the write was stored, rather than refused as `full`. */
function fits(write: Promise<unknown>): Promise<boolean> {
  return write.then(
    () => true,
    (error: unknown) => {
      if (!isEngineError(error, 'full')) throw error;
      return false;
    },
  );
}

/** Makes more round trips than it takes an engine to read its streams' settings and change them. */
async function settle(engine: Engine): Promise<void> {
  for (const index of numbers(20)) await onceAvailable(() => engine.logs.last(`none${index}`));
}

function accountWith(limits: string): string {
  return `accounts { A { jetstream { ${limits} }, users: [{ user: ada, password: secret }] } }`;
}

describe('maxBytes', () => {
  it('deletes nothing when it is lowered below what is stored, while another engine writes', async () => {
    const { url } = await serverForTest();
    const writer = await engineForTest(url, { maxBytes: 100_000_000 });
    await writer.blobs.put('o', 'n', new Uint8Array(100_000));
    let stored = 0;
    const write = async (): Promise<boolean> =>
      (await fits(writer.logs.append('l', new Uint8Array(2000)))) && ++stored > 0;
    for (let count = 0; count < 50; count++) await write();

    const lowering = engineForTest(url, { maxBytes: 100_000 });
    for (let count = 0; count < 300; count++) await write();
    const lowered = await lowering;
    await eventually(async () => expect(await write()).toBe(false));

    expect(await all(lowered.logs.read('l', 0))).toHaveLength(stored);
    expect(await lowered.blobs.get('o', 'n')).toHaveLength(100_000);
    expect(await lowered.fullness()).toBe(1);
    await lowered.logs.remove('l');
    expect(await write()).toBe(true);
  });

  it('deletes nothing for a write that almost fits, or one that replaces an entry of a full index', async () => {
    const engine = await engineForTest((await serverForTest()).url, { maxBytes: 100_000 });
    const keys: string[] = [];
    for (let size = 1200; size > 0; size -= 10) {
      if (await fits(engine.indexes.put('runs', `k${size}`, new Uint8Array(size)))) keys.unshift(`k${size}`);
    }
    for (const size of [1210, 5000, 1]) await fits(engine.indexes.put('runs', 'k1190', new Uint8Array(size)));
    expect(keys.length).toBeLessThan(10);
    expect((await all(engine.indexes.scan('runs'))).map(({ key }) => key).sort()).toEqual(keys.sort());
  });

  it('is not put back by an older process when it reconnects', async () => {
    const server = await serverForTest();
    const old = await engineForTest(server.url, { maxBytes: 1_000_000 });
    await (await engineForTest(server.url, { maxBytes: 10_000_000 })).close();
    await old.logs.append('l', new Uint8Array(800_000));
    await server.restart();
    await settle(old);
    expect(await old.fullness()).toBeCloseTo(0.2);
  });

  it('is given to streams that are made again, by a process that was not told it', async () => {
    const server = await serverForTest();
    await (await engineForTest(server.url, { maxBytes: 1_000_000 })).close();
    const engine = await engineForTest(server.url);
    await server.restart({ wipe: true });
    await onceAvailable(() => engine.logs.append('l', new Uint8Array(200_000), 0));
    expect(await onceAvailable(() => engine.fullness())).toBeCloseTo(0.5);
  });
});

describe("an account's limits", () => {
  it('keep an entry whose replacement is refused', async () => {
    const { url } = await serverForTest({ config: accountWith('max_file: 100000') });
    const engine = await engineForTest({ servers: url, user: 'ada', pass: 'secret' });
    await engine.indexes.put('letters', 'k', bytesOf('kept'));
    await engine.blobs.put('o', 'n', new Uint8Array(90_000));
    expect(await fits(engine.indexes.put('letters', 'k', new Uint8Array(20_000)))).toBe(false);
    expect(await textsIn(engine.indexes.scan('letters'))).toEqual(['kept']);
  });

  it('are explained where they require or cap maxBytes', async () => {
    const config = accountWith('max_file: 10MB, max_bytes_required: true, disk_max_stream_bytes: 400000');
    const { url } = await serverForTest({ config, minVersion: '2.10.27' });
    const connection = { servers: url, user: 'ada', pass: 'secret' };
    expect(await refusalOf(connection)).toMatch('requires a limit on each stream. Start a worker with --max-bytes');
    expect(await refusalOf(connection, { maxBytes: 2_000_000 })).toMatch("over the account's limit for one stream");
    await engineForTest(connection, { maxBytes: 1_000_000 });
    await (await engineForTest(connection)).logs.append('l', bytesOf('record'));
  });
});

describe('a stream that would discard', () => {
  const discarding = { discard: DiscardPolicy.Old, max_age: 3600e9, max_msgs: 5, max_msgs_per_subject: 2 };
  const keeping = { discard: 'new', max_age: 0, max_msgs: -1, max_msgs_per_subject: -1 };

  it('is put right at the start, with a warning', async () => {
    const { url } = await serverForTest();
    const streams = await streamsAt({ servers: url });
    await streams.add({ name: LOGS, subjects: ['spillway.spillway.logs.>'], description: 'Ours', ...discarding });
    const logger = recordingLogger();
    await engineForTest(url, { logger });
    expect((await streams.info(LOGS)).config).toMatchObject({ ...keeping, description: 'Ours' });
    expect(logger.lines).toContainEqual({
      message: 'Undid settings of a stream that would lose its data',
      stream: LOGS,
      undone: ['discard: "old"', 'max_age: 3600000000000', 'max_msgs: 5', 'max_msgs_per_subject: 2'],
    });
  });

  it('is put right if it is edited while an engine runs', async () => {
    const { url } = await serverForTest();
    await engineForTest(url);
    const streams = await streamsAt({ servers: url });
    await streams.update(LOGS, discarding);
    await eventually(async () => expect((await streams.info(LOGS)).config).toMatchObject(keeping));
  });

  it.each([
    [{ storage: StorageType.Memory }, 'storage: "memory"'],
    [{ retention: RetentionPolicy.Interest }, 'retention: "interest"'],
  ])('is refused if it has %j, which cannot be changed', async (setting, named) => {
    const { url } = await serverForTest();
    await (await streamsAt({ servers: url })).add({ name: LOGS, subjects: ['spillway.spillway.logs.>'], ...setting });
    expect(await refusalOf(url)).toMatch(`the stream spillway_spillway_logs has ${named}, which cannot be changed`);
  });
});
