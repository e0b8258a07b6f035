import { IsolateThread } from '@spillway/executor';
import type { Graph } from '@spillway/graph';
import { graphsIn, loadPipelines } from '../load-pipelines.ts';

const loaded = new Map<string, Graph[]>();

const thread = new IsolateThread(async (module, pipeline) => {
  if (!loaded.has(module)) loaded.set(module, graphsIn(await loadPipelines(JSON.parse(module) as string[])));
  return loaded.get(module)?.find(({ name }) => name === pipeline)?.nodes;
});

export default thread.call.bind(thread);
