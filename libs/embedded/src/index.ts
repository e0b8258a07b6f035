export { hasStore } from './directory.ts';
export { openEmbeddedEngine, type EmbeddedOptions } from './engine.ts';
