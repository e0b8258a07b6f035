// Every kind of node, under the name of its method of `Flow`.

export { assert } from './assert/index.ts';
export { call } from './call/index.ts';
export { capture } from './capture/index.ts';
export { join, vectorJoin } from './join/index.ts';
export { loop } from './loop/index.ts';
export { losses } from './losses/index.ts';
export { filter, flatMap, map, mapBatches, sink } from './map/index.ts';
export { partition } from './partition/index.ts';
export { raise } from './raise/index.ts';
export { reduce } from './reduce/index.ts';
export { source } from './source/index.ts';
export { step } from './step/index.ts';
export { timein } from './timein/index.ts';
export { union } from './union/index.ts';
export { when } from './when/index.ts';
