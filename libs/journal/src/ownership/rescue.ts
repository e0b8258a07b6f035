import type { Cancel } from '@spillway/base';
import type { Subscription } from '@spillway/engine';
import { headOf, journalLog } from '../log/records.ts';
import type { Store } from '../store.ts';
import { absenceIn, isUnattended } from './attendance.ts';
import { enqueue, readWorkMessage } from './work-queue.ts';

const subject = 'holding';
const sayEveryMs = 1000;
const probeEveryMs = 150;

/**
 * Saves the runs of a killed worker from waiting out their leases. Workers that hold leases say so; the others probe them,
 * and queue the batches of one that is gone a second time. Fencing makes that safe even if they are wrong.
 */
export class Rescue {
  private readonly peers = new Map<string, { heardAt: number; absences: number }>();
  private readonly subscription: Subscription;
  private saidAt = -Infinity;
  private cancel: Cancel | undefined;
  private isStopped = false;

  constructor(
    private readonly store: Store,
    private readonly worker: string,
    private readonly intake: { readonly queues: readonly string[]; readonly size: number },
  ) {
    this.subscription = store.engine.bus.subscribe(subject, (bytes) => {
      const peer = Buffer.from(bytes).toString();
      if (peer === worker) return;
      this.peers.set(peer, { heardAt: store.clock.now(), absences: 0 });
      this.schedule();
    });
  }

  /** Says that this worker holds leases, unless it has just done so. */
  holding(): void {
    const { clock, engine } = this.store;
    if (clock.now() - this.saidAt < sayEveryMs) return;
    this.saidAt = clock.now();
    engine.bus.publish(subject, Buffer.from(this.worker));
    this.schedule();
  }

  /** With `unclaimed`, also the batches that nobody has claimed, since a dead worker may have been about to. */
  async requeueOrphans(unclaimed: boolean): Promise<void> {
    const { store } = this;
    const isAbsent = absenceIn(store);
    const seen = new Set<string>();
    const rescue = async (queue: string, bytes: Uint8Array): Promise<void> => {
      const { batch, command } = readWorkMessage(bytes);
      // Once each, or the copies would double with every worker that dies.
      const work = `${batch} ${command ?? ''}`;
      if (seen.has(work)) return;
      seen.add(work);
      const last = await store.engine.logs.last(journalLog(batch));
      if (!last) return;
      const head = headOf(batch, last);
      if (!head.holder && !unclaimed) return;
      // A command has work to do in a closed or parked batch too.
      const isOrphan = await isUnattended(
        store,
        command ? { ...head, isClosed: false, parked: undefined } : head,
        isAbsent,
      );
      if (isOrphan && !this.isStopped) await enqueue(store, queue, { batch, command });
    };
    for (const queue of this.intake.queues) {
      const rescues: Promise<void>[] = [];
      for await (const { bytes } of store.engine.queues.leased(queue)) {
        // The lease runs out in any case, so a rescue that fails only costs time.
        if (rescues.push(rescue(queue, bytes).catch(() => undefined)) >= 64) await Promise.all(rescues.splice(0));
      }
      await Promise.all(rescues);
    }
  }

  stop(): void {
    this.isStopped = true;
    this.cancel?.();
    this.subscription.stop();
  }

  private schedule(): void {
    const { clock } = this.store;
    if (this.isStopped) return;
    this.cancel ??= clock.at(clock.now() + probeEveryMs, () => {
      this.cancel = undefined;
      if (this.intake.size > 0) this.holding();
      for (const peer of this.peers.keys()) this.probe(peer).catch(() => undefined);
      if (this.intake.size > 0 || this.peers.size > 0) this.schedule();
    });
  }

  private async probe(worker: string): Promise<void> {
    const { clock, engine } = this.store;
    const liveness = await engine.presence.probe(worker);
    const peer = this.peers.get(worker);
    if (!peer) return;
    peer.absences = liveness === 'gone' ? peer.absences + 1 : 0;
    // One whose handler blocks its thread says nothing meanwhile, so it is watched for a good while after its last word.
    if (peer.absences === 0 && clock.now() - peer.heardAt > 30 * sayEveryMs) this.peers.delete(worker);
    // Twice, since one that is reconnecting is absent for a moment.
    if (peer.absences === 2 && this.peers.delete(worker)) await this.requeueOrphans(true);
  }
}
