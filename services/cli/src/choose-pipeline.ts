import { suggest } from '@spillway/graph';
import { UsageError, type Pipeline } from 'spillway';

/** The one that is named, or else the only one. */
export function choosePipeline(pipelines: readonly Pipeline[], name: string | undefined, module: string): Pipeline {
  const names = pipelines.map((pipeline) => pipeline.name);
  const wanted = name ?? (names.length === 1 ? names[0] : undefined);
  if (wanted === undefined) throw new UsageError(`${module} exports several pipelines. Name one: ${names.join(', ')}.`);
  const chosen = pipelines[names.indexOf(wanted)];
  if (!chosen) throw new UsageError(`${module} has no pipeline '${wanted}'. ${suggest(wanted, names)}`);
  return chosen;
}
