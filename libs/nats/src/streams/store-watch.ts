import type { JetStream } from '../jetstream/jetstream.ts';
import { NO_BYTES } from '../connection/link.ts';
import type { Names } from '../names.ts';
import type { Sighting, Streams } from './provision.ts';
import type { Settings } from '../settings.ts';
import { verdictOn } from './verdict.ts';

const LOOK_EVERY_MS = 5000;

/**
 * Checks the streams now and then, and after each reconnection. One may have been deleted, emptied or put back from a backup
 * with no loss of the connection: the link then starts afresh, and the other processes are asked to look too.
 * Returns a function that stops it.
 */
export function watchStore(jetStream: JetStream, streams: Streams, names: Names, settings: Settings): () => void {
  const { link } = jetStream;
  const subject = `${names.prefix('presence')}look`;
  let looking = Promise.resolve();
  let isDue = false;
  let lastVerdict: string | undefined;

  async function look(): Promise<void> {
    isDue = false;
    const sightings: Sighting[] = [];
    await streams.check((sighting) => sightings.push(sighting)).then(() => (lastVerdict = undefined), report);
    const lost = sightings.filter(hasLost).map(({ now }) => now.config.name);
    if (lost.length > 0) {
      link.logger.warn({ streams: lost }, 'Streams on NATS were missing, empty or older than before; setting up again');
    }
    // A new date of creation may be a new stream, but is not worth a warning: a mere restart can change it too.
    if (lost.length > 0 || sightings.some(({ before, now }) => now.created !== before.created)) {
      link.publish(subject, NO_BYTES);
      link.startAfresh();
    }
  }

  function report(error: unknown): void {
    const verdict = link.isConnected ? verdictOn(error, jetStream, settings, 0) : undefined;
    if (!verdict) return link.logger.debug({ err: error }, 'The streams could not be checked');
    if (verdict.message !== lastVerdict)
      link.logger.error({ err: verdict }, 'The streams cannot be kept as they must be');
    lastVerdict = verdict.message;
  }

  function lookSoon(): void {
    if (!isDue) looking = looking.then(look);
    isDue = true;
  }

  link.subscribe(subject, lookSoon);
  link.on('reconnected', () => {
    lookSoon();
    void streams.reportLosses();
  });
  // This process may have just made them, in place of streams that the others still count on.
  if (streams.isUnused) link.publish(subject, NO_BYTES);
  const timer = setInterval(lookSoon, Math.min(settings.leaseMs, LOOK_EVERY_MS)).unref();
  return () => clearInterval(timer);
}

function hasLost({ kind, before: { state: before }, now: { state: now } }: Sighting): boolean {
  // The logs always keep the names of the pipelines, so only a purge of the whole stream leaves nothing of what was there.
  const isPurged = kind === 'logs' && before.messages > 0 && now.first_seq > before.last_seq;
  return isPurged || now.last_seq < before.last_seq;
}
