import { Roster, type Rostered } from '@spillway/base';

/** A task under way, as its run sees it. */
export interface RunsFlight extends Rostered {
  /** Has it start no more calls. With `isPause`, a source is stopped too, since it may never end. */
  windDown(isPause: boolean): void;
}

/** The tasks that one run has under way, wherever they are. */
export class Flights extends Roster<RunsFlight> {
  private whenEmpty: (() => void) | undefined;

  /** If so, no task may be added. */
  get isClosed(): boolean {
    return this.whenEmpty !== undefined;
  }

  override delete(flight: RunsFlight): boolean {
    const wasHere = super.delete(flight);
    if (wasHere && this.size === 0) this.whenEmpty?.();
    return wasHere;
  }

  /** For a worker that is closing. */
  windDown(): void {
    for (const flight of this.all) flight.windDown(false);
  }

  /** Winds them down for good, and calls back when the last has ended. */
  close(whenEmpty: () => void): void {
    this.whenEmpty = whenEmpty;
    if (this.size === 0) whenEmpty();
    for (const flight of this.all) flight.windDown(true);
  }
}
