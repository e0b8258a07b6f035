/** Something that is on at most one roster at a time. */
export interface Rostered {
  /** Its place there; -1 while it is on none. */
  rosterPlace: number;
}

/**
 * A set for members that come and go by the thousand. A `Set` would leave a chain of discarded tables, which keep all their
 * past members alive until a full collection.
 */
export class Roster<T extends Rostered> {
  private readonly members: (T | undefined)[] = [];
  size = 0;

  add(member: T): void {
    this.members[(member.rosterPlace = this.size++)] = member;
  }

  delete(member: T): boolean {
    if (member.rosterPlace < 0 || this.members[member.rosterPlace] !== member) return false;
    const last = this.members[--this.size] as T;
    this.members[(last.rosterPlace = member.rosterPlace)] = last;
    this.members[this.size] = undefined;
    member.rosterPlace = -1;
    return true;
  }

  get all(): T[] {
    return this.members.slice(0, this.size) as T[];
  }
}
