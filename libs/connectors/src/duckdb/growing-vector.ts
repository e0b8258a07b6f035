import { appendOffsets, type Vector } from '@spillway/values';

/** A copy of vectors of one type, one after another. It keeps its memory when it is cleared, so that none needs collecting. */
export class GrowingVector {
  count = 0;
  #hasNulls = false;
  /** The bytes of `#data` that are in use. */
  #size = 0;
  #nulls: Uint8Array | undefined;
  #data: Uint8Array | undefined;
  #offsets: Uint32Array | undefined;
  #children: GrowingVector[] | undefined;

  /** Use it only until the next change. */
  get vector(): Vector {
    const { count } = this;
    return {
      count,
      nulls: this.#hasNulls ? this.#nulls?.subarray(0, count) : undefined,
      data: this.#data?.subarray(0, this.#size),
      offsets: this.#offsets?.subarray(0, count + 1),
      children: this.#children?.map(({ vector }) => vector),
    };
  }

  add({ count, nulls, data, offsets, children }: Vector): void {
    const [start, end] = [this.count, this.count + count];
    if (nulls || this.#hasNulls) {
      this.#nulls = withRoom(Uint8Array, this.#nulls, end).fill(0, this.#hasNulls ? start : 0, end);
      if (nulls) this.#nulls.set(nulls, start);
      this.#hasNulls = true;
    }
    if (data) {
      (this.#data = withRoom(Uint8Array, this.#data, this.#size + data.length)).set(data, this.#size);
      this.#size += data.length;
    }
    if (offsets) appendOffsets(offsets, (this.#offsets = withRoom(Uint32Array, this.#offsets, end + 1)), start);
    children?.forEach((child, at) => ((this.#children ??= [])[at] ??= new GrowingVector()).add(child));
    this.count = end;
  }

  clear(): void {
    this.count = this.#size = 0;
    this.#hasNulls = false;
    this.#children?.forEach((child) => child.clear());
  }
}

function withRoom<T extends Uint8Array | Uint32Array>(
  Kind: new (length: number) => T,
  array: T | undefined,
  length: number,
): T {
  if (array && array.length >= length) return array;
  const larger = new Kind(Math.max(length, 2 * (array?.length ?? 0)));
  if (array) larger.set(array);
  return larger;
}
