/** Stored values are a few numbers, sometimes a name, and then the caller's bytes. */
export function packNumbers(...numbers: number[]): Buffer {
  const value = Buffer.allocUnsafe(numbers.length * 8);
  numbers.forEach((number, index) => value.writeDoubleLE(number, index * 8));
  return value;
}

export function numberAt(value: Uint8Array, index: number): number {
  return new DataView(value.buffer, value.byteOffset).getFloat64(index * 8, true);
}

export interface Envelope {
  readonly number: number;
  readonly name: string;
  readonly bytes: Uint8Array;
}

export function packEnvelope({ number, name, bytes }: Envelope): Buffer {
  const bytesAt = 10 + Buffer.byteLength(name);
  const value = Buffer.allocUnsafe(bytesAt + bytes.length);
  value.writeDoubleLE(number, 0);
  value.writeUInt16LE(bytesAt, 8);
  value.write(name, 10);
  value.set(bytes, bytesAt);
  return value;
}

/** The length of the number and the name. */
export function envelopeHeadBytes(value: Buffer): number {
  return value.length < 10 ? value.length : Math.max(10, value.readUInt16LE(8));
}

/** The envelope's bytes are a copy. */
export function unpackEnvelope(value: Uint8Array): Envelope {
  const view = Buffer.from(value.buffer, value.byteOffset, value.length);
  const bytesAt = view.readUInt16LE(8);
  return {
    number: view.readDoubleLE(0),
    name: view.toString('utf8', 10, bytesAt),
    bytes: copy(view.subarray(bytesAt)),
  };
}

export function copy(bytes: Uint8Array): Uint8Array {
  return new Uint8Array(bytes);
}
