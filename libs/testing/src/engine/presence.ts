import type { Liveness, Presence } from '@spillway/engine';
import type { Link } from './link.ts';
import type { Server } from './server.ts';

/** After a process reconnects, others may still be on their way back. */
const reconnectGraceMs = 1000;

export function memoryPresence(server: Server, link: Link): Presence {
  const { clock, workers, options } = server;
  return {
    async announce(worker, bytes) {
      await link.call(options.answerMs, (answer) => answer(workers.set(worker, { link, bytes })));
    },
    probe: (worker) =>
      link.call<Liveness>(2 * options.answerMs, (answer) => {
        const other = workers.get(worker)?.link;
        if (!other?.isAttached) answer(clock.now() - link.reconnectedAt < reconnectGraceMs ? 'silent' : 'gone');
        else if (other.isResponsive) answer('alive');
        else clock.at(clock.now() + options.answerMs, () => answer(other.isResponsive ? 'alive' : 'silent'));
      }),
    list: () =>
      link.call<Uint8Array[]>(options.answerMs, (answer) =>
        answer([...workers.values()].filter((worker) => worker.link.isResponsive).map(({ bytes }) => bytes)),
      ),
  };
}
