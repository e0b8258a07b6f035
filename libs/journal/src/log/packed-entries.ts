import type { ActorDetail, ActorEntry, Entry } from '@spillway/history';

const smallDatum = -1;
/** Entries of one path come in a few states at a time, so only so many are compared. */
const mostCandidates = 6;

/** An entry that is in a cell, and the parts that it was made of. */
interface Candidate {
  readonly place: number;
  readonly entry: ActorEntry;
  readonly noted: ActorDetail | undefined;
  readonly detail: ActorDetail | undefined;
}

/**
 * The entries of one record, as they are stored. The runs of a batch go in step, so most entries are an earlier one but for
 * their run. The cells are, in order, any of:
 *
 * - an entry;
 * - the place of an earlier cell that is an entry, then a run: that entry again, for this run;
 * - -1, a run, an id and a value: a small datum.
 */
export class PackedEntries {
  readonly cells: unknown[] = [];
  private readonly candidates = new Map<string, Candidate[]>();
  private lastSubmitted = -1;

  static of(entries: Iterable<Entry>): unknown[] {
    const packed = new PackedEntries();
    for (const entry of entries) packed.add(entry);
    return packed.cells;
  }

  add(entry: Entry): void {
    const { cells, lastSubmitted } = this;
    if (entry.type === 'datum' && Array.isArray(entry.content) && !entry.base)
      cells.push(smallDatum, entry.run, entry.id, entry.content[0]);
    else if (entry.type !== 'submitted') cells.push(entry);
    else if (lastSubmitted >= 0 && isAlike(entry, cells[lastSubmitted], 'run')) cells.push(lastSubmitted, entry.run);
    else this.lastSubmitted = cells.push(entry) - 1;
  }

  /** Adds `entry`, which has no detail of its own, overlaid by `noted` and `detail`. Only a new one is put together. */
  addState(entry: ActorEntry, noted: ActorDetail | undefined, detail: ActorDetail | undefined): void {
    let candidates = this.candidates.get(entry.path);
    if (!candidates) this.candidates.set(entry.path, (candidates = []));
    for (let place = 0; place < candidates.length; place++) {
      const known = candidates[place] as Candidate;
      const { state, at, kind } = known.entry;
      if (state !== entry.state || at !== entry.at || kind !== entry.kind) continue;
      if (!isAlike(detail, known.detail) || !isAlike(noted, known.noted)) continue;
      this.cells.push(known.place, entry.run);
      return;
    }
    const place = this.cells.push(Object.assign(entry, noted, detail)) - 1;
    if (candidates.unshift({ place, entry, noted, detail }) > mostCandidates) candidates.pop();
  }
}

export function unpackEntries(cells: readonly unknown[]): Entry[] {
  const entries: Entry[] = [];
  for (let at = 0; at < cells.length;) {
    const cell = cells[at++] as Entry | number;
    if (typeof cell !== 'number') {
      entries.push(cell);
      continue;
    }
    const run = cells[at++] as number;
    if (cell === smallDatum) {
      const id = cells[at++] as number;
      const value = cells[at++];
      entries.push({ type: 'datum', run, id, rows: Array.isArray(value) ? value.length : -1, content: [value] });
    } else entries.push({ ...(cells[cell] as Entry), run });
  }
  return entries;
}

/** It may take equal values for different, such as two dates, but never the reverse. */
function isAlike(one: unknown, other: unknown, except?: string): boolean {
  if (Object.is(one, other)) return true;
  if (Array.isArray(one)) return Array.isArray(other) && areAlike(one, other);
  if (!isPlain(one) || !isPlain(other)) return false;
  let fields = 0;
  for (const key in one) {
    const own = one[key];
    if (own === undefined && !(key in other)) return false;
    if (!Object.is(own, other[key]) && key !== except && !isAlike(own, other[key])) return false;
    fields++;
  }
  for (const _key in other) fields--;
  return fields === 0;
}

function areAlike(one: readonly unknown[], other: readonly unknown[]): boolean {
  return one.length === other.length && one.every((item, at) => isAlike(item, other[at]));
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value?.constructor === Object;
}
