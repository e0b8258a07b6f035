import type { Cluster } from './cluster.ts';
import { withBitChanged } from './disk.ts';
import type { Process } from './process.ts';
import { batchIn, leaseMs, type World } from './world.ts';

/** Faults begin within this time. */
const stormMs = 6000;
/** Longer than any caller's patience. */
const longOutageMs = 35_000;

const kinds = [
  ...['crash', 'vanish', 'drain', 'pause', 'partition', 'stall', 'reconnect'],
  ...['election', 'serverRestart', 'loss', 'delay', 'repetition'],
  ...['powerCut', 'blackout', 'damage', 'clockStep', 'oneWay', 'oneWayForGood'],
] as const;
export type FaultKind = (typeof kinds)[number];

/** Injects a seed's faults. Each seed has only some kinds, so that no kind drowns out the rarer effects of another. */
export class Faults {
  private losses = 0;
  private drains = 0;
  private hasHadOutage = false;
  private endsAt = 0;
  /** Faults that wait for a write or an acknowledgement, to strike its process at the worst moment. */
  private ambushes: { writesLeft: number; kind: FaultKind }[] = [];

  constructor(
    private readonly world: World,
    private readonly cluster: Cluster,
  ) {}

  /** How many times a worker has died, or could have been taken for dead: as can one that drains and cannot say so. */
  get workersLost(): number {
    return this.losses + (this.hasHadOutage ? this.drains : 0);
  }

  /** Resolves when every fault is over. */
  async strikeAndHeal(): Promise<void> {
    const { dice, timeline, trace, rates, server, sabotage } = this.world;
    const chosen = Array.from({ length: dice.between(1, 5) }, () => sabotage.focus?.fault ?? dice.pick(kinds));
    for (let count = dice.between(1, 3); count > 0; count--) {
      timeline.at(timeline.now() + dice.between(0, stormMs - 200), () => {
        if (this.cluster.living.length > 0) this.strike(dice.pick(chosen), dice.pick(this.cluster.living));
      });
    }
    // Counted in writes, so that they fall where the work is, and often on the recovery from the one before.
    for (let count = dice.between(1, 12), writesLeft = dice.between(0, 20); count > 0; count--)
      this.ambushes.push({ writesLeft: (writesLeft += dice.scaled(1, 30)), kind: dice.pick(chosen) });
    if (dice.chance(0.5)) rates.lateWord = 0.6 * dice.next();
    server.queues.onStaleAck = (id) => this.exploitStaleAck(id);
    await this.world.sleep(stormMs);
    this.ambushes = [];
    await this.world.sleep(10);
    while (timeline.now() < this.endsAt) await this.world.sleep(this.endsAt - timeline.now());
    rates.lateWord = 0;
    server.queues.onStaleAck = () => undefined;
    trace.add('faults', 'are over');
  }

  noteWrite(id: string): void {
    const { dice, timeline } = this.world;
    for (const ambush of this.ambushes) {
      const victim = --ambush.writesLeft === 0 && this.cluster.living.find((one) => one.id === id);
      if (victim) timeline.at(timeline.now() + dice.between(0, 3), () => this.strike(ambush.kind, victim));
    }
  }

  /** A deleted lease does harm only if its holder then goes, which chance alone would seldom arrange. */
  private exploitStaleAck(id: string): void {
    const { dice, timeline } = this.world;
    const victim = this.cluster.living.find((one) => one.id === id);
    if (!victim) return;
    const afterMs = dice.scaled(1, 2 * leaseMs);
    this.endsAt = Math.max(this.endsAt, timeline.now() + afterMs + 1);
    timeline.at(timeline.now() + afterMs, () => this.strike(dice.pick(['crash', 'drain']), victim));
  }

  private damage(): void {
    const { dice, disk, server, trace, damaged } = this.world;
    const message = dice.chance(0.2) && dice.pick([...server.queues.messages]);
    if (message) Object.assign(message, { bytes: withBitChanged(message.bytes, dice) });
    this.world.mayHaveLostMessages ||= Boolean(message);
    const hit = message ? message.id : disk.damage();
    trace.add('disk', `damages ${hit ?? 'nothing'}`);
    const [, name] = /^(?:journal|blobs)\/(.*)/.exec(hit ?? '') ?? [];
    this.world.mayHaveLostMessages ||= Boolean(hit?.startsWith('wakes/'));
    if (name) damaged.add(batchIn(name));
  }

  private strike(kind: FaultKind, victim: Process, isOfServer = false): void {
    const { dice, timeline, trace, server, rates, disk, dates } = this.world;
    if (!isOfServer && !this.cluster.living.includes(victim)) return;
    const ms = dice.chance(kind === 'election' ? 0.05 : 0.005)
      ? longOutageMs
      : dice.pick([dice.scaled(10, leaseMs), dice.between(1, 2 * leaseMs)]);
    const until = (end: () => void): void => {
      this.endsAt = Math.max(this.endsAt, timeline.now() + ms);
      timeline.at(timeline.now() + ms, end);
    };
    const lose = ({ id }: Process): void => void (this.losses += Number(id.startsWith('w')));
    const reconnect = (one: Process): unknown => this.cluster.living.includes(one) && one.link.become('connected');
    const sever = (one: Process, state: 'cut' | 'reconnecting'): void => {
      if (one.link.state !== 'connected') return;
      lose(one);
      one.link.become(state);
      until(() => reconnect(one));
    };
    const stopStore = (forMs: number): void => {
      this.endsAt = Math.max(this.endsAt, timeline.now() + forMs);
      server.stopStore(forMs);
    };
    const worsen = (rate: keyof typeof rates, most: number): void => {
      rates[rate] = most * dice.next();
      until(() => (rates[rate] = 0));
    };
    trace.add('faults', `${kind} at ${victim.id} for ${ms} ms`);
    this.hasHadOutage ||= ['election', 'serverRestart', 'powerCut', 'blackout', 'loss', 'delay'].includes(kind);
    switch (kind) {
      case 'crash':
        return (lose(victim), victim.kill(dice.between(0, 10)));
      case 'vanish':
        return (lose(victim), victim.kill(ms), until(() => undefined));
      case 'drain':
        return (this.drains++, victim.drain());
      case 'pause':
        return (lose(victim), victim.freeze(ms), until(() => undefined));
      case 'partition':
        return sever(victim, 'cut');
      case 'stall':
        return (lose(victim), victim.link.stall(ms), until(() => undefined));
      case 'reconnect':
        return sever(victim, 'reconnecting');
      case 'election':
        return stopStore(ms);
      case 'blackout':
        for (const one of this.cluster.living) this.strike('crash', one);
        return this.strike('powerCut', victim, true);
      case 'powerCut':
        this.world.mayHaveLostMessages = true;
        trace.add('disk', `loses ${disk.cutPower()} writes`);
        return this.strike('serverRestart', victim, true);
      case 'damage':
        return this.damage();
      case 'clockStep':
        return dates.step();
      case 'oneWay':
      case 'oneWayForGood':
        if (victim.link.state !== 'connected') return;
        lose(victim);
        victim.link.cutOneWay(dice.pick(['up', 'down']), dice.between(0, leaseMs / 4));
        if (kind === 'oneWay') return until(() => (victim.link.become('cut'), reconnect(victim)));
        // The server drops a connection whose pings go unanswered.
        return (victim.strand(), until(() => victim.link.become('reconnecting')));
      case 'serverRestart':
        for (const one of this.cluster.living) sever(one, 'reconnecting');
        return stopStore(ms + dice.between(0, 300));
      case 'loss':
        return worsen('lost', 0.4);
      case 'delay':
        return worsen('late', 0.4);
      case 'repetition':
        return worsen('repeated', 0.6);
    }
  }
}
