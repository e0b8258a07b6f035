import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { RunResult, Runtime } from 'spillway';
import { pick } from '../pick.ts';
import type { Parcel } from './pipelines.ts';
import { runOf, unitOf } from './tokens.ts';

const kinds = [
  { pipeline: 'chain', status: 'succeeded', units: ['first', 'middle', 'last'], letters: 0 },
  { pipeline: 'retries', status: 'succeeded', units: ['first', 'attempt3', 'last'], letters: 0 },
  { pipeline: 'partitions', status: 'succeeded', units: ['first', 'part0', 'part1', 'part2', 'last'], letters: 0 },
  { pipeline: 'letters', status: 'degraded', units: ['first', 'row0', 'row2', 'last'], letters: 1 },
];
/** Prime, so that every pipeline has keyed runs. */
const keyedEvery = 47;
const mostInFlight = 5000;
const tickMs = 200;

export interface Ending {
  readonly tokens: readonly string[];
  readonly letters: number;
}

/** Submits runs, and checks each result as it comes. */
export class Load {
  readonly endings = new Map<string, Ending>();
  readonly problems: string[] = [];
  /** The numbers of the runs that have not ended. */
  readonly inFlight = new Set<number>();
  submitted = 0;
  keyed = 0;

  constructor(private readonly client: Runtime) {}

  /**
   * Spreads `count` runs over `overMs`, or longer while too many are in flight. Until `faults` are over, the last of them
   * dwindle instead of ending, so that a late fault still finds runs.
   */
  async submit(count: number, overMs: number, faults: Promise<void>, signal: AbortSignal): Promise<void> {
    const perTick = Math.ceil((count * tickMs) / overMs);
    let isMended = false;
    const mended = (): boolean => (isMended = true);
    faults.then(mended, mended);
    for (let left = count; left > 0 && !signal.aborted; await sleep(tickMs)) {
      if (this.inFlight.size >= mostInFlight) continue;
      const share = isMended ? left : Math.ceil((left * 1.5 * perTick) / count);
      for (let i = Math.min(perTick, left, share); i > 0; i--, left--) void this.follow(this.submitted++);
    }
  }

  private async follow(n: number): Promise<void> {
    const { pipeline, ...wanted } = pick(kinds, n);
    this.inFlight.add(n);
    try {
      const { id, status, revision, value, losses } = await this.run(pipeline, n);
      const { tokens } = value;
      const letters = losses.flatMap(({ deadLetterIds }) => deadLetterIds).length;
      const found = { status, units: tokens.map(unitOf), letters, revision, n: value.n };
      if (!isDeepStrictEqual(found, { ...wanted, revision: 1, n }) || tokens.some((token) => runOf(token) !== id))
        this.problems.push(`Run ${id} of ${pipeline}, number ${n}, gave ${JSON.stringify({ ...found, tokens })}.`);
      if (this.endings.has(id)) this.problems.push(`Two runs have the id ${id}.`);
      this.endings.set(id, { tokens, letters });
    } catch (error) {
      this.problems.push(`Run number ${n} of ${pipeline}: ${String(error)}`);
    } finally {
      this.inFlight.delete(n);
    }
  }

  private async run(pipeline: string, n: number): Promise<RunResult<Parcel>> {
    const input: Parcel = { n, tokens: [] };
    if (n % keyedEvery !== 0) return (await this.client.run(pipeline, input)) as RunResult<Parcel>;
    this.keyed++;
    const submit = (): Promise<string> => this.client.submit(pipeline, input, { key: `key-${n}` });
    // Twice at once, and again when it has ended.
    const ids = await Promise.all([submit(), submit()]);
    const result = await this.client.result<Parcel>(ids[0]);
    if (new Set([...ids, await submit()]).size > 1) throw new Error('Its key gave more than one run.');
    return result;
  }
}
