import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEmbeddedEngine } from '@spillway/embedded';
import { afterAll } from 'vitest';
import { engineContract } from './engine-contract.ts';

const dir = mkdtempSync(join(tmpdir(), 'spillway-contract-'));
afterAll(() => rmSync(dir, { recursive: true }));

engineContract('embedded', (options) => openEmbeddedEngine({ ...options, dir }));
