/** A queue whose `shift` stays cheap at any length, which an array's does not. A short one reuses its memory. */
export class Fifo<T> {
  private items: (T | undefined)[] = [];
  private head = 0;
  private tail = 0;

  get size(): number {
    return this.tail - this.head;
  }

  get first(): T | undefined {
    return this.items[this.head];
  }

  push(item: T): void {
    this.items[this.tail++] = item;
  }

  shift(): T | undefined {
    if (this.head === this.tail) return undefined;
    const item = this.items[this.head];
    this.items[this.head++] = undefined;
    if (this.head > 1024 && this.head > this.size) {
      this.items = this.items.slice(this.head, this.tail);
      [this.head, this.tail] = [0, this.items.length];
    } else if (this.head === this.tail) this.head = this.tail = 0;
    return item;
  }
}
