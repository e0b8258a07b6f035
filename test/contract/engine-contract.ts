import { describe } from 'vitest';
import { blobsContract } from './contract-blobs.ts';
import { busContract } from './contract-bus.ts';
import { indexesContract } from './contract-indexes.ts';
import { useEngines, type OpenEngine } from './contract-kit.ts';
import { lifeContract } from './contract-life.ts';
import { logsContract } from './contract-logs.ts';
import { presenceContract } from './contract-presence.ts';
import { queuesContract } from './contract-queues.ts';

export type { ContractOptions, OpenEngine } from './contract-kit.ts';

/** What the port promises, as far as one process can see it. Each engine tests dead and frozen processes itself. */
export function engineContract(name: string, open: OpenEngine): void {
  describe(`the engine contract: ${name}`, () => {
    const engines = useEngines(open);
    describe('bus', () => busContract(engines));
    describe('queues', () => queuesContract(engines));
    describe('logs', () => logsContract(engines));
    describe('blobs', () => blobsContract(engines));
    describe('indexes', () => indexesContract(engines));
    describe('presence', () => presenceContract(engines));
    describe('capacity and closing', () => lifeContract(engines));
  });
}
