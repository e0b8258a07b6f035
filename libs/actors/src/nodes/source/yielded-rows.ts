import { allOf, andThen, type Eventually } from '@spillway/base';
import { digest, Rows } from '@spillway/values';
import { RowQueue } from '../../kernel/row-queue.ts';

export interface Matched {
  /** The rows that no earlier attempt yielded at this place, and the place of the first. */
  readonly fresh: Rows;
  readonly from: number;
  /** The rows that its readers have not had yet. None if they have had other rows before these. */
  readonly unread: Rows;
}

/**
 * What a source has yielded. For as long as an attempt yields what earlier ones did, the earlier rows stand for its own,
 * so that the readers know them by where they are stored. Calls take effect in order.
 */
export class YieldedRows {
  private rows = new Rows();
  private expected = new RowQueue();
  /** How many rows the readers have had; Infinity once those are no longer this source's first rows. */
  private read = 0;
  private last: Eventually<unknown>;

  constructor(earlier: Rows) {
    this.expected.add(earlier);
  }

  startAgain(): void {
    const restarted = this.inTurn(() => {
      this.expected = new RowQueue().add(this.rows).add(this.expected.take());
      this.rows = new Rows();
    });
    // The call that failed before it has told of that.
    if (restarted instanceof Promise) restarted.catch(() => undefined);
  }

  add(yielded: Rows): Eventually<Matched> {
    return this.inTurn(() => {
      const earlier = this.expected.take(yielded.count);
      return andThen(earlier.count === 0 || areEqual(earlier, yielded.slice(0, earlier.count)), (isSame) => {
        const start = this.rows.count;
        if (!isSame) this.expected = new RowQueue();
        if (!isSame && start < this.read) this.read = Infinity;
        const known = isSame ? earlier : new Rows();
        const fresh = yielded.slice(known.count, yielded.count);
        const rows = Rows.concat([known, fresh]);
        this.rows.append(rows);
        const unread = this.read < this.rows.count ? rows.slice(this.read - start, rows.count) : new Rows();
        this.read += unread.count;
        return { fresh, from: start + known.count, unread };
      });
    });
  }

  /** The rows of the present attempt. */
  all(): Eventually<Rows> {
    return this.inTurn(() => this.rows);
  }

  /** Undefined if no call has had to wait. The call that fails tells of that itself. */
  caughtUp(): Promise<void> | undefined {
    const ignore = (): void => undefined;
    return this.last instanceof Promise ? this.last.then(ignore, ignore) : undefined;
  }

  private inTurn<T>(work: () => Eventually<T>): Eventually<T> {
    return (this.last = andThen(this.last, work));
  }
}

function areEqual(a: Rows, b: Rows): Eventually<boolean> {
  return andThen(allOf([a.load(), b.load()]), ([first, second]) => digest(first) === digest(second));
}
