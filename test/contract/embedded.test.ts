import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEmbeddedEngine } from '@spillway/embedded';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { bytesOf, eventually, quiet, textOf } from './contract-kit.ts';
import { engineContract } from './engine-contract.ts';

const dir = mkdtempSync(join(tmpdir(), 'spillway-contract-'));
afterAll(() => rmSync(dir, { recursive: true }));

engineContract('embedded', (options) => openEmbeddedEngine({ ...options, dir }));

it('delivers a message again when its consumer throws', async () => {
  const engine = await openEmbeddedEngine({ dir, leaseMs: 10, logger: quiet });
  onTestFinished(() => engine.close());
  const texts: string[] = [];
  await engine.queues.consume('q', {
    hasRoom: () => true,
    receive({ bytes }) {
      if (texts.push(textOf(bytes)) === 1) throw new Error('a bug');
    },
  });
  await engine.queues.enqueue('q', bytesOf('work'));
  await eventually(() => expect(texts).toEqual(['work', 'work']));
});
