/** A queue whose `shift` stays cheap at any length, which an array's does not. */
export class Fifo<T> {
  private items: (T | undefined)[] = [];
  private head = 0;

  get size(): number {
    return this.items.length - this.head;
  }

  push(item: T): void {
    this.items.push(item);
  }

  /** Takes the newest item, if `accepts` it. */
  popIf(accepts: (item: T) => boolean): T | undefined {
    return this.size > 0 && accepts(this.items.at(-1) as T) ? this.items.pop() : undefined;
  }

  shift(): T | undefined {
    if (this.size === 0) return undefined;
    const item = this.items[this.head];
    this.items[this.head++] = undefined;
    if (this.head > 1024 && this.head > this.size) {
      this.items = this.items.slice(this.head);
      this.head = 0;
    }
    return item;
  }
}
