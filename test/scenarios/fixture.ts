import { join } from 'node:path';

/** The module that the scenarios' workers run. */
export const module = join(import.meta.dirname, 'fixtures/pipelines.ts');
