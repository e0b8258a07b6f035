import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, retry, RunError, type Flow, type Ref } from 'spillway';
import { writeRows } from 'spillway/connectors';
import { expect, vi } from 'vitest';
import { duckdb } from '../support/duckdb.ts';
import { onBothEngines, type Site } from '../support/harness.ts';
import { fail, fault } from './helpers.ts';

/** 30 MB in all, which is worth a head start. */
const count = 3000;
const padding = 'x'.repeat(10_000);

const drafts = (site: Site) => readdirSync(site.dir).filter((name) => name.startsWith('.spillway-tmp-'));
const untilWriting = (site: Site) => vi.waitFor(() => expect(drafts(site)).toHaveLength(1), { timeout: 20_000 });

async function write(site: Site, name: string, build: (flow: Flow, input: Ref<null>) => Ref): Promise<number> {
  const runtime = await site.worker([pipeline('p', build)]);
  return writeRows(join(site.dir, name), runtime.rows(await runtime.submit('p', null)));
}

function idsThen(flow: Flow, input: Ref<null>, atLastRow: () => Promise<unknown>, onError?: 'deadLetter'): Ref {
  const ids = flow.step('ids', input, () => Array.from({ length: count }, (_, id) => id));
  const pad = async (id: number) => {
    if (id === count - 1) await atLastRow();
    return { id, padding };
  };
  return flow.map('pad', ids, pad, { onError });
}

function* rowsOfTry(attempt: number) {
  for (let id = 0; id < count; id++) yield { id, attempt, padding };
}

onBothEngines('a large result that is written while its run goes on', (it) => {
  it.for(['parquet', 'csv', 'jsonl'])('has every row once and in order, in %s', async (format, { site }) => {
    expect(await write(site, `out.${format}`, (flow, input) => idsThen(flow, input, () => untilWriting(site)))).toBe(
      count,
    );

    const ids = await duckdb(`SELECT id::INTEGER FROM '${join(site.dir, `out.${format}`)}'`);
    expect(ids.map(([id]) => Number(id))).toEqual([...Array(count).keys()]);
    expect(drafts(site)).toEqual([]);
  });

  it('lacks only the rows that were lost', async ({ site }) => {
    const lose = () => untilWriting(site).then(() => fail('The row is bad.'));

    expect(await write(site, 'out.parquet', (flow, input) => idsThen(flow, input, lose, 'deadLetter'))).toBe(count - 1);
  });

  it('leaves the file as it was if the run then fails', async ({ site }) => {
    writeFileSync(join(site.dir, 'out.jsonl'), '"before"\n');
    const lose = () => untilWriting(site).then(() => fail('The row is bad.'));

    await expect(write(site, 'out.jsonl', (flow, input) => idsThen(flow, input, lose))).rejects.toThrow(RunError);

    expect(readFileSync(join(site.dir, 'out.jsonl'), 'utf8')).toBe('"before"\n');
    expect(drafts(site)).toEqual([]);
  });

  it('has none of the rows that a source gave before its retry gave others', async ({ site }) => {
    const rows = async function* (_: null, { attempt }: { attempt: number }) {
      yield* rowsOfTry(attempt);
      if (attempt === 1) await untilWriting(site).then(() => fail(fault('network')));
    };

    await write(site, 'out.parquet', (flow, input) =>
      flow.source('rows', input, rows, retry.transient(retry.jittered(1))),
    );

    const found = await duckdb(`SELECT attempt, count(*) FROM '${join(site.dir, 'out.parquet')}' GROUP BY 1`);
    expect(found.map((row) => row.map(Number))).toEqual([[2, count]]);
  });
});
