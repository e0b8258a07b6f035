import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { medianOf, Rig, timed, whole } from './rig.ts';

/** From the signal to the caller having the result, with default settings. */
function takeoverMs(signal: 'SIGKILL' | 'SIGSTOP'): Promise<number> {
  return Rig.use('nats', async (rig) => {
    const workers = await rig.workers(2);
    const file = join(rig.dir, 'pid');
    const result = (await rig.client()).run('stuck', file);
    for (let tries = 0; tries < 1000 && !existsSync(file); tries++) await sleep(5);
    await sleep(300 * Math.random());
    const victim = workers.find((worker) => worker.process.pid === Number(readFileSync(file, 'utf8')));
    victim?.process.kill(signal);
    const ms = await timed(() => result);
    assert.equal((await result).value, workers.find((worker) => worker !== victim)?.process.pid);
    return ms;
  });
}

export const takeover = [
  {
    name: 'takeover: killed worker',
    measure: async () => `${whole(await medianOf(5, () => takeoverMs('SIGKILL')))} ms`,
  },
  { name: 'takeover: frozen worker', measure: async () => `${whole(await takeoverMs('SIGSTOP'))} ms` },
];
