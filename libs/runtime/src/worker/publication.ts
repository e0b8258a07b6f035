import { publishGuards } from '@spillway/executor';
import type { Registry } from '@spillway/graph';
import { callerPatienceMs, registerPipelines, type Store } from '@spillway/journal';
import type { Random } from '@spillway/policy';
import { isEngineError } from '@spillway/engine';
import { publishPipelines } from '../queries/pipeline-info.ts';

/** Keeps in the store what processes without the code need to know of a worker's pipelines. */
export class Publication {
  /** Unset until all of it has been stored. */
  private isStored: (() => Promise<boolean>) | undefined;
  private renewing: Promise<void> = Promise.resolve();
  private isRenewalDue = false;
  private isClosed = false;

  constructor(
    private readonly store: Store,
    private readonly registry: Registry,
    private readonly random: Random,
  ) {}

  async start(): Promise<void> {
    await this.publish(callerPatienceMs).catch((error: unknown) => {
      if (!isEngineError(error, 'full')) throw error;
      // Only a worker that has started can sweep, and so make room.
      this.renew();
    });
  }

  /** Publishes again, but only if the store has lost it: otherwise an old worker would undo what a newer one has published. */
  renew(): void {
    if (this.isRenewalDue) return;
    this.isRenewalDue = true;
    const renew = async (): Promise<void> => {
      this.isRenewalDue = false;
      if (!this.isStored || !(await this.store.persist(this.isStored, Infinity))) await this.publish(Infinity);
    };
    this.renewing = this.renewing.then(renew).catch((error: unknown) => {
      if (!this.isClosed)
        this.store.logger.warn({}, `The pipelines' names were not stored. ${(error as Error).message}`);
    });
  }

  close(): void {
    this.isClosed = true;
  }

  private async publish(patienceMs: number): Promise<void> {
    const { store, registry, random } = this;
    const { engine, clock, logger } = store;
    this.isStored = undefined;
    await registerPipelines(store, registry.names, patienceMs);
    // A worker can do without the rest. The graphs go last, so that a store which has them has the others too.
    try {
      await store.persist(
        () => publishGuards({ logs: engine.logs, clock, logger, random }, registry.all),
        callerPatienceMs,
      );
      this.isStored = await store.persist(() => publishPipelines(store, registry.all), callerPatienceMs);
    } catch (error) {
      if (!this.isClosed)
        logger.warn({}, `The pipelines' graphs, limits and breakers were not stored. ${(error as Error).message}`);
    }
  }
}
