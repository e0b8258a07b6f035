export { hasStore } from './directory.ts';
export { openEmbeddedEngine, type EmbeddedOptions } from './engine.ts';
export { fileLayout, type FileUpgrade, type UpgradedFiles } from './store/file-upgrade.ts';
