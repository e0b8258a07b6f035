import { setTimeout as sleep } from 'node:timers/promises';
import type { Runtime } from 'spillway';

const singlesPerSecond = 50;
const burstSize = 200;
const mostInFlight = 2000;

/** Submits single runs, and a burst once a second. Letters are discarded, some at once and some past their retention. */
export class Load {
  readonly problems: string[] = [];
  ended = 0;
  discarded = 0;
  private submitted = 0;
  private readonly inFlight = new Set<Promise<void>>();

  constructor(
    private readonly client: Runtime,
    private readonly maxAgeMs: number,
  ) {}

  async keepUp(forMs: number): Promise<void> {
    const began = Date.now();
    for (let tick = 0; Date.now() < began + forMs; tick++) {
      await sleep(Math.max(0, began + (tick * 1000) / singlesPerSecond - Date.now()));
      if (this.inFlight.size >= mostInFlight) continue;
      for (let left = tick % singlesPerSecond === 0 ? burstSize : 1; left > 0; left--) this.submit(this.submitted++);
    }
    await Promise.race([Promise.all(this.inFlight), sleep(2 * this.maxAgeMs + 60_000)]);
    if (this.inFlight.size > 0) this.problems.push(`${this.inFlight.size} runs or discards did not end.`);
  }

  private submit(n: number): void {
    const work = this.run(n)
      .catch((error: unknown) => void this.problems.push(`Run number ${n}: ${String(error)}`))
      .finally(() => this.inFlight.delete(work));
    this.inFlight.add(work);
  }

  /** The divisors are prime, so that single runs and bursts both have every kind. */
  private async run(n: number): Promise<void> {
    const pipeline = n % 83 === 0 ? 'bulky' : n % 41 === 0 ? 'lossy' : 'plain';
    const { value, losses } = await this.client.run(pipeline, n, n % 53 === 0 ? { key: `key-${n}` } : {});
    if (value !== n) throw new Error(`It gave ${String(value)}.`);
    this.ended++;
    if (pipeline !== 'lossy') return;
    if (n % 3 === 0) await sleep(2 * this.maxAgeMs);
    const count = await this.client.deadLetters.discard(losses.flatMap(({ deadLetterIds }) => deadLetterIds));
    if (count !== 1) throw new Error(`It had ${count} open letters.`);
    this.discarded++;
  }
}
