import { aftermath } from './aftermath.ts';
import { files } from './files.ts';
import { growth } from './growth.ts';
import { idle } from './idle.ts';
import { nodeKinds } from './node-kinds.ts';
import { startUp } from './start-up.ts';

export const wide = [...nodeKinds, ...aftermath, ...files, ...growth, ...startUp, ...idle];
