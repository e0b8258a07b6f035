import { isEngineError, type Presence } from '@spillway/engine';
import type { Gate } from '../gate.ts';
import type { LeaseRenewer } from '../leases/lease-renewer.ts';
import { NO_BYTES, type Link } from '../connection/link.ts';
import { tokenOf } from '../names.ts';

const PROBE_MS = 1000;
/** A probe that reaches the server just before it notices a death is swallowed, so it is sent again while we wait. */
const REPEAT_PROBE_AT_MS = [5, 20, 80, 300];
/** Nobody knows how many workers there are, so a roll call ends when none has answered for this long. */
const QUIET_MS = 200;
/** After this process reconnects, others may still be on their way back. */
const RECONNECT_GRACE_MS = 3000;

/** A worker is a subscription on its renewer thread, which the server drops as soon as the process dies. */
export function natsPresence(link: Link, gate: Gate, renewer: LeaseRenewer, prefix: string): Presence {
  const everyone = `${prefix}all`;
  const subjectOf = (worker: string): string => `${prefix}one.${tokenOf(worker)}`;
  let reconnectedAt = -Infinity;
  link.on('reconnected', () => (reconnectedAt = performance.now()));

  return {
    async announce(worker, bytes) {
      gate.requireOpen();
      if (bytes.length > link.maxBytes) {
        throw new RangeError(`A worker's description of ${bytes.length} bytes is over ${link.maxBytes}.`);
      }
      renewer.answer(`probe ${worker}`, subjectOf(worker), NO_BYTES);
      renewer.answer(`list ${worker}`, everyone, bytes);
      await renewer.ready();
    },

    async probe(worker) {
      gate.requireOpen();
      try {
        await ping(link, subjectOf(worker));
        return 'alive';
      } catch (error) {
        if (isEngineError(error, 'noResponders')) {
          return performance.now() - reconnectedAt < RECONNECT_GRACE_MS ? 'silent' : 'gone';
        }
        // Silence says something about the worker only if the server itself still answers.
        await link.flush();
        return 'silent';
      }
    },

    async list(suffices) {
      gate.requireOpen();
      const descriptions: Uint8Array[] = [];
      const inbox = link.newInbox();
      let quiet: NodeJS.Timeout | undefined;
      let end = (): void => undefined;
      const ended = new Promise<void>((resolve) => (end = resolve));
      const subscription = link.subscribe(inbox, ({ headers, data }) => {
        if (headers?.code) return end();
        descriptions.push(data);
        quiet?.refresh();
        if (suffices?.(data)) end();
      });
      try {
        link.publish(everyone, NO_BYTES, inbox);
        await link.flush();
        quiet = setTimeout(() => {
          // Answers that came while this thread was busy are read first, and restart the timer.
          const heard = descriptions.length;
          setImmediate(() => heard === descriptions.length && end());
        }, QUIET_MS);
        await ended;
        return descriptions;
      } finally {
        clearTimeout(quiet);
        subscription.unsubscribe();
      }
    },
  };
}

function ping(link: Link, subject: string): Promise<unknown> {
  let repeats: NodeJS.Timeout[] = [];
  return new Promise((resolve, reject) => {
    const send = (): void => void link.request(subject, NO_BYTES, PROBE_MS).then(resolve, reject);
    repeats = REPEAT_PROBE_AT_MS.map((atMs) => setTimeout(send, atMs));
    send();
  }).finally(() => repeats.forEach(clearTimeout));
}
