/** Something that is in at most one list at a time. */
export interface Linked<T> {
  before?: T | undefined;
  after?: T | undefined;
}

/** A queue that any member can leave in constant time. Its members hold the links, so it allocates nothing. */
export class List<T extends Linked<T>> {
  first: T | undefined = undefined;
  last: T | undefined = undefined;
  size = 0;

  push(item: T): void {
    this.insertAfter(this.last, item);
  }

  /** With no `before`, the item becomes the first. */
  insertAfter(before: T | undefined, item: T): void {
    const after = before ? before.after : this.first;
    item.before = before;
    item.after = after;
    if (before) before.after = item;
    else this.first = item;
    if (after) after.before = item;
    else this.last = item;
    this.size++;
  }

  remove(item: T): void {
    const { before, after } = item;
    if (before) before.after = after;
    else this.first = after;
    if (after) after.before = before;
    else this.last = before;
    item.before = item.after = undefined;
    this.size--;
  }
}
