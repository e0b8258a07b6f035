import { graphOf, isPipeline, show, suggest, type Pipeline, type Registry } from '@spillway/graph';
import { describedPipelines, isDescribed, knownPipelines, type Store } from '@spillway/journal';
import { UsageError, type Eventually } from '@spillway/base';
import { decodeMessage } from '@spillway/engine';
import type { WorkerInfo } from '../api.ts';
import { graphsIn } from '../load-pipelines.ts';
import type { Descriptions } from './node-paths.ts';
import { nodesOf, type DescribedNode } from './pipeline-info.ts';

/** Which workers there are, and which pipelines they have or have had. */
export class Directory {
  private readonly knownNames: Set<string>;

  /** `own` gives this process's worker, if it has one. */
  constructor(
    private readonly store: Store,
    private readonly registry: Registry,
    private readonly own: () => WorkerInfo | undefined,
  ) {
    this.knownNames = new Set(registry.names);
  }

  /** It may stop early once it has one that `suffices`. */
  async workers(suffices?: (worker: WorkerInfo) => boolean): Promise<WorkerInfo[]> {
    const read = (bytes: Uint8Array): WorkerInfo => decodeMessage(bytes) as WorkerInfo;
    const workers = (await this.store.engine.presence.list(suffices && ((bytes) => suffices(read(bytes))))).map(read);
    // While one of a worker's two connections comes back, both may answer.
    return [...new Map(workers.map((worker) => [worker.id, worker])).values()].sort(
      (a, b) => a.startedAt - b.startedAt,
    );
  }

  /** Rejects for a pipeline that nothing could run. `isAwaited` says that the caller will wait for the result. */
  nameOf(pipeline: Pipeline | string, isAwaited: boolean): Eventually<string> {
    if (typeof pipeline !== 'string' && !isPipeline(pipeline))
      throw new UsageError(`${show(pipeline)} is not a pipeline. Give a pipeline, or its name.`);
    const name = typeof pipeline === 'string' ? pipeline : pipeline.name;
    const own = this.registry.find(name);
    if (own && typeof pipeline !== 'string' && own !== graphOf(pipeline)) {
      throw new UsageError(`This runtime has a different pipeline named '${name}'. Rename one, or run it by name.`);
    }
    if (own) return name;
    // On a cluster a worker may be on its way. In a directory, waiting for one that nobody has started would never end.
    if (isAwaited && !this.store.engine.clustered) return this.checkServed(name);
    return typeof pipeline !== 'string' || this.knownNames.has(name) ? name : this.checkKnown(name);
  }

  /** The pipeline and whatever it may call: from the code where this process has that, and otherwise from the store. */
  async describe(pipeline: Pipeline | string): Promise<Descriptions> {
    const isOwn = this.registry.find(typeof pipeline === 'string' ? pipeline : pipeline.name) !== undefined;
    const stored = isOwn ? [] : await describedPipelines<DescribedNode>(this.store);
    const graphs = isOwn ? this.registry.all : graphsIn(typeof pipeline === 'string' ? [] : [pipeline]);
    return new Map([
      ...stored.map(({ name, nodes }) => [name, nodes] as const),
      ...graphs.map(({ name, body }) => [name, nodesOf(body)] as const),
    ]);
  }

  private async checkKnown(name: string): Promise<string> {
    const { names, isDamaged } = await knownPipelines(this.store);
    for (const known of names) this.knownNames.add(known);
    if (isDamaged && (await isDescribed(this.store, name))) return name;
    // The workers themselves are asked too, in case the store has lost their list.
    if (this.knownNames.has(name) || (await this.isServed(name, undefined))) return name;
    const advice = this.knownNames.size > 0 ? suggest(name, [...this.knownNames]) : 'Start a worker that has it.';
    throw new UsageError(`There is no pipeline '${name}'. ${advice}`, { code: 'notFound' });
  }

  /** Whether some worker, of `version` if that is given, has the pipeline. */
  async isServed(pipeline: string, version: string | undefined): Promise<boolean> {
    const serves = (worker: WorkerInfo | undefined): boolean =>
      worker !== undefined && worker.pipelines.includes(pipeline) && (version ?? worker.version) === worker.version;
    const servesOthers = (worker: WorkerInfo): boolean => !worker.ownRunsOnly && serves(worker);
    return serves(this.own()) || (await this.workers(servesOthers)).some(servesOthers);
  }

  private async checkServed(name: string): Promise<string> {
    const served = [
      ...new Set((await this.workers()).flatMap((worker) => (worker.ownRunsOnly ? [] : worker.pipelines))),
    ];
    if (served.includes(name)) return name;
    const advice = served.length > 0 ? ` ${suggest(name, served)}` : '';
    throw new UsageError(
      `No open runtime has the pipeline '${name}'. Add it to the pipelines of openRuntime, or give its module to a worker or a server.${advice}`,
      { code: 'notFound' },
    );
  }
}
