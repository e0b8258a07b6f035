import { UsageError } from '@spillway/base';
import { encodeMessage, isEngineError, type Engine, type Logs } from '@spillway/engine';
import { oldContentOf } from './messages.ts';

/** Every worker reads this log's last record as it starts, and one of 0.1 goes no further if it cannot. */
const pipelineLog = 'pipelines';

/** The list of pipelines, for as long as no newer worker than 0.1 has started. */
async function oldPipelineList(logs: Logs): Promise<{ sequence: number; names: object } | undefined> {
  const last = await logs.last(pipelineLog);
  const names = last && oldContentOf(last.bytes);
  return names && { sequence: last.sequence, names };
}

/**
 * Rejects with a `UsageError` while a cluster has a worker of 0.1, which would drop a run as soon as anything newer was written
 * for it. `engine` must not be an upgrading one. An embedded store shuts such a worker out when its files are upgraded.
 */
export async function refuseOldWorkers(engine: Engine): Promise<void> {
  if (!engine.clustered || !(await oldPipelineList(engine.logs))) return;
  const descriptions = (await engine.presence.list()).map(oldContentOf) as ({ id: string } | undefined)[];
  const ids = [...new Set(descriptions.flatMap((worker) => (worker ? [worker.id] : [])))].sort();
  if (ids.length === 0) return;
  throw new UsageError(
    `This namespace still has workers of Spillway 0.1, which cannot read what this version stores: ${ids.join(', ')}. ` +
      'Stop them all, and then start this process again. Their unfinished runs will go on.',
  );
}

/** Keeps workers of 0.1 from starting, by storing the list of pipelines again in the present format. */
export async function shutOutOldWorkers(logs: Logs): Promise<void> {
  for (let old = await oldPipelineList(logs); old; old = await oldPipelineList(logs)) {
    try {
      await logs.append(pipelineLog, encodeMessage(old.names), old.sequence);
    } catch (error) {
      // Only a worker can make room, so it must start. The next one to start tries again.
      if (isEngineError(error, 'full')) return;
      if (!isEngineError(error, 'conflict')) throw error;
    }
  }
}
