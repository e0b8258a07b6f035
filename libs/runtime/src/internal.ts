/** For the libraries that put a runtime together from other parts. Users get `index.ts`. */
export { Client } from './client/client.ts';
export { NodePaths, type Found } from './queries/node-paths.ts';
export { checkOptions, delay, runtimeRules, time } from './option-rules.ts';
export { nodesOf } from './queries/pipeline-info.ts';
export { defaultLogger } from './default-logger.ts';
export type { JobNote, Jobs } from './client/jobs.ts';
