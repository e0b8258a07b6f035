const BEATS = 0;
const HEARD_AT = 1;

/**
 * Memory through which the renewer thread sees how the main thread is doing. The main thread beats while its event loop turns,
 * and sends word of each beat through NATS. Beats that stop mean a blocked thread. Beats that go on unheard mean that one of
 * the two connections is cut.
 */
export class Pulse {
  readonly cells: Int32Array;
  readonly mostUnheard: number;

  constructor(mostUnheard: number, cells: Int32Array = new Int32Array(new SharedArrayBuffer(8))) {
    this.cells = cells;
    this.mostUnheard = mostUnheard;
  }

  get beats(): number {
    return Atomics.load(this.cells, BEATS);
  }

  get isUnheard(): boolean {
    return ((this.beats - Atomics.load(this.cells, HEARD_AT)) | 0) > this.mostUnheard;
  }

  beat(): void {
    Atomics.add(this.cells, BEATS, 1);
  }

  hear(): void {
    Atomics.store(this.cells, HEARD_AT, this.beats);
  }
}
