import { rateOf, type Rate, type RateLimit } from '@spillway/graph';
import { SharedKey, type Dependencies } from '../shared.ts';
import { blankLimit, granted, paused, retimed, settled, without, type Grant, type LimitBook } from './limit-book.ts';
import { Block } from './permits.ts';
import { nextTurn, Timetable, type Ask, type Demand, type Turn } from './turns.ts';

interface Key {
  readonly name: string;
  readonly rate: Rate;
  readonly shared: SharedKey<LimitBook, { pausedForMs: number }>;
  /** What became of grants, until the store has it. */
  untold: Grant[];
  pausedUntil: number;
}

/** The stored books of a list of limits, as one worker reads and writes them. Its calls reject as the engine's do, and must not overlap. */
export class LimitKeys {
  /** The key that its latest turn waits for. */
  tightest: string;
  private readonly keys: readonly Key[];
  /** The end of a pause that began here, until the store has it. */
  private untoldPause = 0;
  private reservations = 0;

  /** `id` is unique among all workers' lists. `onPause` is called when it hears of one. */
  constructor(
    private readonly dependencies: Dependencies,
    private readonly id: string,
    limits: readonly RateLimit[],
    onPause: () => void,
  ) {
    this.keys = limits.map((limit) => {
      const hear = ({ pausedForMs }: { pausedForMs: number }): void => {
        key.pausedUntil = Math.max(key.pausedUntil, this.now + pausedForMs);
        onPause();
      };
      const shared = new SharedKey(dependencies, { kind: 'rateLimit', key: limit.key }, blankLimit, hear, retimed);
      const key: Key = { name: limit.key, rate: rateOf(limit), shared, untold: [], pausedUntil: 0 };
      return key;
    });
    this.tightest = (this.keys[0] as Key).name;
  }

  get pausedUntil(): number {
    return this.keys.reduce((latest, key) => Math.max(latest, key.pausedUntil), 0);
  }

  get pausedKeys(): string[] {
    return this.keys.filter(({ pausedUntil }) => pausedUntil > this.now).map(({ name }) => name);
  }

  get hasPauseToTell(): boolean {
    return this.untoldPause > this.now;
  }

  /** A refusal does not say which limit it is for, so all are paused. */
  pause(until: number): void {
    for (const key of this.keys) {
      if (until <= key.pausedUntil) continue;
      key.pausedUntil = until;
      this.untoldPause = until;
    }
  }

  /** Stores a pause and what became of the `spent` blocks. With a `demand` it reserves a turn, unless it is paused or there are no spares. */
  async write(spent: readonly Block[], demand: (() => Demand | undefined) | undefined): Promise<Block | undefined> {
    const { keys } = this;
    const pause = this.hasPauseToTell ? this.untoldPause : 0;
    const id = `${this.id}/${++this.reservations}`;
    for (const block of spent) this.noteUsed(block);
    if (pause) for (const { shared } of keys) shared.tell({ pausedForMs: pause - this.now });
    const others = demand ? await this.read(keys.slice(1)) : [];
    const grants: Grant[] = [];
    let turn: Turn | undefined;
    try {
      for (const [at, key] of keys.entries()) {
        const { value } = await key.shared.register.update((stored) => {
          // A try whose answer was lost may have been stored.
          const book = paused(settled(without(stored, id), key.untold), pause);
          if (at === 0) turn = this.turnIn([book, ...others], demand?.());
          if (!turn) return book;
          const place = new Timetable(book, key.rate, this.now).place(turn.asks[at] as Ask, turn.from);
          return granted(book, { id, ...place, ...key.rate }, this.now);
        });
        [key.untold, key.pausedUntil] = [[], Math.max(key.pausedUntil, value.pausedUntil)];
        grants.push(...value.grants.filter((grant) => grant.id === id));
      }
    } catch (error) {
      this.noteUsed(new Block(grants));
      throw error;
    }
    if (this.untoldPause === pause) this.untoldPause = 0;
    if (!turn) return undefined;
    this.tightest = (keys[turn.tightest] as Key).name;
    return new Block(grants);
  }

  /** When its turn would be if it gave up the blocks that it has, and asked again. It writes nothing. */
  async turnWithout(blocks: readonly Block[], demand: () => Demand | undefined): Promise<number> {
    const books = (await this.read(this.keys)).map((book, at) =>
      settled(
        book,
        blocks.flatMap((block) => block.asUsed[at] as Grant[]),
      ),
    );
    return this.turnIn(books, demand())?.from ?? Infinity;
  }

  warn(error: unknown): void {
    for (const { shared } of this.keys) shared.warn(error, 'it gives no new permits');
  }

  close(): void {
    for (const { shared } of this.keys) shared.close();
  }

  private get now(): number {
    return this.dependencies.wire.clock.now();
  }

  private noteUsed(block: Block): void {
    block.asUsed.forEach((grants, at) => (this.keys[at] as Key).untold.push(...grants));
  }

  /** One at a time, so that no read is still under way when another has failed. */
  private async read(keys: readonly Key[]): Promise<LimitBook[]> {
    const books: LimitBook[] = [];
    for (const { shared, untold } of keys) books.push(settled((await shared.register.read()).value, untold));
    return books;
  }

  private turnIn(books: readonly LimitBook[], demand: Demand | undefined): Turn | undefined {
    const { now } = this;
    if (!demand || this.pausedUntil > now || books.some(({ pausedUntil }) => pausedUntil > now)) return undefined;
    return nextTurn(
      this.keys.map(({ rate }, at) => new Timetable(books[at] as LimitBook, rate, now)),
      demand,
    );
  }
}
