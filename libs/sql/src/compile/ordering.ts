import { addTo } from '@spillway/base';
import type { External } from '../connectors/external.ts';
import { fold } from '../tables/names.ts';
import type { Work } from './block.ts';

/** The outside tables that some statements read and write, by location. */
export class Effects {
  readonly reads = new Set<string>();
  readonly writes = new Set<string>();

  read(external: External): void {
    this.reads.add(locationOf(external));
  }

  write(external: External): void {
    this.writes.add(locationOf(external));
  }

  include({ reads, writes }: Effects): void {
    for (const name of reads) this.reads.add(name);
    for (const name of writes) this.writes.add(name);
  }
}

function locationOf({ name, table }: External): string {
  return table.location ?? fold(name);
}

function awaitedBy({ kind, reads }: Work): readonly Work[] {
  return kind === 'container' ? [] : reads;
}

/** Makes the statements of a block wait for each other where no table that they pass on does. */
export class Ordering {
  /** What the last barrier ends with. */
  private gate: Work[] = [];
  /** The work since then that nothing waits for yet. */
  private readonly open = new Set<Work>();
  private readonly writers = new Map<string, Work[]>();
  private readonly readers = new Map<string, Work[]>();

  /** Takes the work of the next statement. */
  add(works: readonly Work[], effects: Effects, isBarrier: boolean): void {
    const read = new Set(works.flatMap(awaitedBy));
    for (const work of read) this.open.delete(work);
    const earlier = new Set([
      ...this.gate,
      ...(isBarrier ? this.open : []),
      ...[...effects.reads, ...effects.writes].flatMap((name) => this.writers.get(name) ?? []),
      ...[...effects.writes].flatMap((name) => this.readers.get(name) ?? []),
    ]);
    for (const work of works) {
      const awaited = awaitedBy(work);
      if (!awaited.some((source) => works.includes(source)))
        work.after = [...earlier].filter((other) => !awaited.includes(other));
    }

    const last = works.filter((work) => !read.has(work));
    for (const name of effects.reads) for (const work of last) addTo(this.readers, name, work);
    for (const name of effects.writes) {
      this.writers.set(name, last);
      this.readers.delete(name);
    }
    if (isBarrier) {
      this.gate = last.length > 0 ? last : [...earlier];
      this.open.clear();
    } else for (const work of last) this.open.add(work);
  }
}
