import assert from 'node:assert/strict';
import { startProcess } from '../../support/processes.ts';
import { serving } from '../api.ts';
import { bundle } from '../bundle.ts';
import { command } from '../command.ts';
import { Rig } from '../rig.ts';
import { duration, medianOf, timed } from '../timing.ts';
import { engines } from './setups.ts';

export const tinyEntry = 'test/bench/wide/tiny.ts';
const programEntry = 'test/bench/wide/tiny-program.ts';
const mostMs = 400;

type Start = (rig: Rig) => Promise<unknown>;

const valueOf = async (outcome: Promise<{ value: unknown }>) => (await outcome).value;

/** Each goes from a new process to the tiny pipeline's result. */
const starts: [name: string, Start, targetMs?: number][] = [
  ['spillway run of a .ts module', (rig) => valueOf(command(rig, 'run', tinyEntry)), mostMs],
  ['spillway run of a .mjs module', (rig) => valueOf(command(rig, 'run', bundle(tinyEntry))), mostMs],
  [
    'a program that uses the library',
    async ({ store }) => {
      const args = [bundle(programEntry), JSON.stringify(store)];
      return (await startProcess(process.execPath, args).ended).stdout.trim();
    },
  ],
  [
    'spillway serve and one HTTP run',
    (rig) => serving(rig, [tinyEntry], (api) => valueOf(api.call('/runs', { pipeline: 'tiny' }))),
  ],
];

export const startUp = engines.flatMap((engine) =>
  starts.map(([name, start, targetMs]) => ({
    name: `wide: start-up, ${name} (${engine})`,
    async measure() {
      const once = (rig: Rig) => timed(async () => assert.equal(await start(rig), 'hello'));
      // Made now, to keep that out of the time.
      for (const entry of [tinyEntry, programEntry]) bundle(entry);
      return Rig.use(engine, async (rig) => {
        const firstMs = await once(rig);
        const ms = await medianOf(3, () => once(rig));
        const verdict = targetMs ? `; under ${targetMs} ms: ${ms < targetMs ? 'holds' : 'MISSED'}` : '';
        return `${duration(ms)} (${duration(firstMs)} on an empty store)${verdict}`;
      });
    },
  })),
);
