import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import type { RowStream } from 'spillway';
import { readRows, writeRows } from 'spillway/connectors';
import { it } from 'vitest';
import { checkCases, forAll, runsFor, timeoutFor } from '../for-all.ts';
import { Judge } from './judge.ts';
import { tables, type Cells, type TableSpec } from './random-tables.ts';
import { stageSpecs, type Row, type Setting } from './stages.ts';
import { onMemoryEngine, onSite, type Ending, type Story } from './story.ts';

interface Route {
  readonly from: readonly string[];
  readonly to: readonly string[];
  readonly cells: Cells;
  readonly runs: number;
}

interface Case {
  readonly table: TableSpec;
  readonly from: string;
  readonly to: string;
  readonly story: Story;
}

const csv = ['csv', 'tsv', 'csv.gz'];
const json = ['json', 'jsonl', 'jsonl.gz'];

const routes = {
  'from Parquet to Parquet, in type, place and value': { from: ['parquet'], to: ['parquet'], cells: 'any', runs: 40 },
  'from CSV to CSV, in place and spelling': { from: csv, to: csv, cells: 'spelled', runs: 15 },
  'from JSON to JSON, in value': { from: json, to: json, cells: 'spellable', runs: 10 },
  'from Parquet to text, in value': { from: ['parquet'], to: [...csv, ...json], cells: 'spellable', runs: 15 },
  'from text to Parquet, in value': { from: [...csv, ...json], to: ['parquet'], cells: 'flat', runs: 10 },
} as const satisfies Record<string, Route>;

function casesOf({ from, to, cells }: Route): fc.Arbitrary<Case> {
  const drawn = fc.record({
    table: tables(cells),
    from: fc.constantFrom(...from),
    to: fc.constantFrom(...to),
    specs: fc.array(stageSpecs, { minLength: 1, maxLength: 3 }),
    hasSource: fc.boolean(),
    takeoverAt: fc.array(fc.nat(100), { minLength: 1, maxLength: 2 }),
    edits: fc.constantFrom(true, true, false),
    seed: fc.noShrink(fc.nat(9999)),
  });
  return drawn.map(({ table, from, to, specs, takeoverAt, ...rest }) => {
    const { columns, count } = table;
    const changedBy = (pick: number): string => columns[pick % columns.length]?.name as string;
    const settings = specs.map((spec, at): Setting => ({ ...spec, name: `s${at}`, changed: changedBy(spec.pick) }));
    const takeoverCalls = takeoverAt.map((share, at) => 1 + Math.floor((share * count) / (at === 0 ? 100 : 700)));
    return { table, from, to, story: { ...rest, settings, takeoverCalls } };
  });
}

/** A column that a handler has changed is spelled anew: in a CSV file, and where it holds JSON. */
function respelledIn({ table, from, story }: Case): string[] {
  const changed = story.settings.filter(({ kind }) => kind === 'map that changes a column').map((s) => s.changed);
  const hasSpelling = ({ type }: { type: string }): boolean => csv.includes(from) || type.includes('JSON');
  return table.columns.filter((column) => changed.includes(column.name) && hasSpelling(column)).map(({ name }) => name);
}

async function check(given: Case, play: (story: Story, input: RowStream<Row>) => Promise<Ending>): Promise<void> {
  const dir = mkdtempSync(join(tmpdir(), 'spillway-tables-'));
  const [input, output] = [join(dir, `in.${given.from}`), join(dir, `out.${given.to}`)];
  const judge = await Judge.open();
  try {
    await judge.writeInput(input, given.table);
    // Names such as 2023 would be taken for data.
    const { rows, editedId } = await play(
      given.story,
      readRows(input, csv.includes(given.from) ? { header: true } : {}),
    );
    await writeRows(output, rows);
    await judge.apply(given.story.settings, editedId);
    await judge.expectOutput(output, given.table.columns.length + 2, respelledIn(given));
  } finally {
    judge.close();
    rmSync(dir, { recursive: true });
  }
}

for (const [name, route] of Object.entries(routes)) {
  const runs = runsFor(route.runs);
  it(`keeps untouched columns through takeovers and a healing, ${name}`, { timeout: timeoutFor(runs) }, () =>
    checkCases(runs, casesOf(route), (given) => check(given, onMemoryEngine)),
  );
}

forAll(
  'keeps untouched columns through takeovers and a healing, in every format',
  { embedded: 5, nats: 5 },
  fc.oneof(...Object.values(routes).map(casesOf)),
  (given, site) => check(given, (story, input) => onSite(story, input, site)),
);
