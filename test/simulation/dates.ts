import { ServerClock } from '@spillway/base';
import type { StoreClock } from '@spillway/engine';
import type { Link } from '../../libs/testing/src/engine/link.ts';
import type { World } from './world.ts';

const checkEveryMs = 1000;
const stepsMs = [400, 30_000, 3_600_000].flatMap((ms) => [ms, -ms]);

/** The store's clock, which can be set, and each process's view of it, which starts from a machine's clock that may be off. */
export class Dates {
  /** Set once a worker has started since the clock was set. It cannot tell the step from time that has passed. */
  isInDoubt = false;
  private readonly isSkewed: boolean;
  private stepped: number | undefined;

  constructor(private readonly world: World) {
    this.isSkewed = world.dice.chance(0.3);
  }

  /** How far two processes may disagree on the date: a reading is no better than its round trip. */
  get errorMs(): number {
    if (this.isInDoubt) return Infinity;
    return this.isSkewed || this.stepped !== undefined ? this.world.server.options.answerMs : 0;
  }

  get hasBeenSet(): boolean {
    return this.stepped !== undefined;
  }

  step(): void {
    const ms = this.world.sabotage.focus?.stepMs ?? this.world.dice.pick(stepsMs);
    this.world.trace.add('store', `has its clock set by ${ms} ms`);
    this.stepped = (this.stepped ?? 0) + ms;
  }

  noteNewWorker(): void {
    this.isInDoubt ||= this.stepped !== undefined;
  }

  followedBy(link: Link): StoreClock {
    const { timeline, server, dice } = this.world;
    const { now } = timeline.calendar;
    const ask = () => link.call<number>(server.options.answerMs, (answer) => answer(now() + (this.stepped ?? 0)));
    return new ServerClock(now, ask, now() + (this.isSkewed ? dice.pick(stepsMs) : 0));
  }

  /** As the NATS engine does. It rejects if the first check fails. */
  async keepChecking(link: Link, clock: StoreClock): Promise<void> {
    await clock.check();
    const check = (): void => void clock.check().catch(() => undefined);
    const later = (): unknown => link.after(checkEveryMs, () => (check(), later()));
    link.reconnectListeners.add(check);
    later();
  }
}
