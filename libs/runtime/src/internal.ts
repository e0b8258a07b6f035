/** For the libraries that put a runtime together from other parts. Users get `index.ts`. */
export { Client } from './client.ts';
export { NodePaths, type Found } from './node-paths.ts';
export { checkOptions, delay, runtimeRules, time } from './option-rules.ts';
export { nodesOf } from './pipeline-info.ts';
export { defaultLogger } from './default-logger.ts';
