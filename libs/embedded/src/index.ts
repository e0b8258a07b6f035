export { openEmbeddedEngine, type EmbeddedOptions } from './engine.ts';
