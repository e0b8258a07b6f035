// Just enough of Thrift's compact protocol to change some fields of a Parquet footer and keep the others as they are.
// https://github.com/apache/thrift/blob/master/doc/specs/thrift-compact-protocol.md

const [isTrue, isFalse, byte, i16, i32, i64, double, binary, list, struct] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12];

/** Gives a field's new bytes, or undefined to leave it out. */
export type Edit = (value: Buffer) => Buffer | undefined;

class Reader {
  at = 0;

  constructor(private readonly bytes: Buffer) {}

  varint(): number {
    for (let total = 0, factor = 1; ; factor *= 128) {
      const next = this.bytes.readUInt8(this.at++);
      total += (next & 127) * factor;
      if (next < 128) return total;
    }
  }

  /** The bytes of the next value. */
  value(type: number): Buffer {
    const start = this.at;
    if (type === struct) this.fields();
    else if (type === list) this.items();
    else if (type === i16 || type === i32 || type === i64) this.varint();
    else if (type === binary) this.at = this.varint() + this.at;
    else if (type === byte || type === double) this.at += type === byte ? 1 : 8;
    else if (type !== isTrue && type !== isFalse) throw new Error(`A Parquet footer has the unknown type ${type}.`);
    return this.bytes.subarray(start, this.at);
  }

  fields(): { id: number; type: number; value: Buffer }[] {
    const fields = [];
    for (let id = 0, head; (head = this.bytes.readUInt8(this.at++)) !== 0;) {
      id = head >> 4 ? id + (head >> 4) : this.varint() / 2;
      fields.push({ id, type: head & 15, value: this.value(head & 15) });
    }
    return fields;
  }

  items(): Buffer[] {
    const head = this.bytes.readUInt8(this.at++);
    const length = head >> 4 === 15 ? this.varint() : head >> 4;
    // A boolean takes a byte in a list, and none in a struct.
    return Array.from({ length }, () => this.value(Math.max(head & 15, byte)));
  }
}

function varint(number: number): number[] {
  return number < 128 ? [number] : [(number % 128) + 128, ...varint(Math.floor(number / 128))];
}

/** Integers here are never negative. */
export function readInteger(value: Buffer): number {
  return new Reader(value).varint() / 2;
}

export function integer(number: number): Buffer {
  return Buffer.from(varint(number * 2));
}

export function readList(value: Buffer): Buffer[] {
  return new Reader(value).items();
}

export function listOfStructs(items: readonly Buffer[]): Buffer {
  const head = items.length < 15 ? [(items.length << 4) | struct] : [0xf0 | struct, ...varint(items.length)];
  return Buffer.concat([Buffer.from(head), ...items]);
}

/** A copy of a struct in which the fields with these ids, if it has them, are edited. */
export function editStruct(value: Buffer, edits: Readonly<Record<number, Edit>>): Buffer {
  const parts: Buffer[] = [];
  let last = 0;
  for (const field of new Reader(value).fields()) {
    const { id, type } = field;
    const edit = edits[id];
    const edited = edit ? edit(field.value) : field.value;
    if (!edited) continue;
    parts.push(
      Buffer.from(id > last && id - last < 16 ? [((id - last) << 4) | type] : [type, ...varint(id * 2)]),
      edited,
    );
    last = id;
  }
  return Buffer.concat([...parts, Buffer.of(0)]);
}
