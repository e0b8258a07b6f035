import type { FileUpgrade } from '@spillway/embedded';

export { refuseOldWorkers } from './old-workers.ts';
export { upgradingEngine } from './upgrading-engine.ts';

/** Loaded on demand, since it loads the embedded engine and its native modules. */
export async function loadFileUpgrade(): Promise<FileUpgrade> {
  return (await import('./embedded-files.ts')).fileUpgrade;
}
