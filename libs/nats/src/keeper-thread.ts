import type * as Fs from 'node:fs';
import type * as Threads from 'node:worker_threads';
import type * as Nats from 'nats';
import type { CredentialFile } from './credentials.ts';
import type { LeasePage } from './lease-table.ts';

export interface KeeperData {
  readonly options: Nats.ConnectionOptions;
  readonly credentialFile: CredentialFile | undefined;
  /** For an authenticator that only the main thread can call: a nonce goes out, and `signal` marks each answer. */
  readonly signer: { readonly port: Threads.MessagePort; readonly signal: Int32Array } | undefined;
  /** The main thread adds to this for as long as its event loop turns. */
  readonly pulse: Int32Array;
  readonly renewEveryMs: number;
  readonly stuckMs: number;
}

export type KeeperOrder =
  | { readonly kind: 'renew'; readonly page: LeasePage }
  /** Answers requests to `subject` with `bytes`. A later order with the same key replaces it. */
  | { readonly kind: 'answer'; readonly key: string; readonly subject: string; readonly bytes: Uint8Array }
  | { readonly kind: 'leave' }
  /** Sends `id` back once the server has seen the earlier orders. */
  | { readonly kind: 'confirm'; readonly id: number };

/**
 * The keeper thread: renews leases and answers probes on a connection of its own.
 *
 * It is started from this function's text, which works alike from source and from any bundle. So the function may use
 * nothing from outside itself but its arguments and Node's globals.
 */
export async function keep(
  nats: typeof Nats,
  threads: typeof Threads,
  fs: typeof Fs,
  destroyAbandonedSockets: (connection: Nats.NatsConnection) => unknown,
): Promise<void> {
  const { options, credentialFile, signer, pulse, renewEveryMs, stuckMs } = threads.workerData as KeeperData;
  const main = threads.parentPort as Threads.MessagePort;

  function authenticate(nonce?: string): Nats.Auth {
    try {
      if (credentialFile) {
        const content = fs.readFileSync(credentialFile.path);
        if (credentialFile.kind === 'creds') return nats.credsAuthenticator(content)(nonce);
        return nats.nkeyAuthenticator(Buffer.from(/^\s*(SU\w+)/m.exec(content.toString())?.[1] ?? ''))(nonce);
      }
      if (!signer) return;
      const answers = Atomics.load(signer.signal, 0);
      signer.port.postMessage(nonce);
      Atomics.wait(signer.signal, 0, answers);
      return threads.receiveMessageOnPort(signer.port)?.message as Nats.Auth;
    } catch {
      // The server refuses this attempt and the client makes another; an exception would close it for good.
    }
  }

  const connection = await nats.connect({ ...options, authenticator: authenticate, waitOnFirstConnect: true });
  destroyAbandonedSockets(connection);

  let lastPulse = 0;
  let lastPulseAt = performance.now();
  function mainIsStuck(): boolean {
    const current = Atomics.load(pulse, 0);
    if (current !== lastPulse) [lastPulse, lastPulseAt] = [current, performance.now()];
    return performance.now() - lastPulseAt > stuckMs;
  }

  const pages: { readonly page: LeasePage; readonly seen: Int32Array }[] = [];
  function renew({ versions, lengths, subjects }: LeasePage, seen: Int32Array): void {
    const slotBytes = subjects.length / versions.length;
    for (let slot = 0; slot < versions.length; slot++) {
      const version = Atomics.load(versions, slot);
      // A lease is left alone in its first round: a renewal that crossed its release would undo the delay asked for.
      if ((version & 1) === 1 && version === seen[slot]) {
        const subject = Buffer.from(subjects.buffer, slot * slotBytes, lengths[slot]).toString();
        if (Atomics.load(versions, slot) === version) connection.publish(subject, '+WPI');
      }
      seen[slot] = version;
    }
  }
  setInterval(() => {
    if (!mainIsStuck()) for (const { page, seen } of pages) renew(page, seen);
  }, renewEveryMs);

  const answers = new Map<string, Nats.Subscription>();
  function answer(key: string, subject: string, bytes: Uint8Array): void {
    const replaced = answers.get(key);
    const callback = (error: unknown, message: Nats.Msg): void => {
      if (!error && !mainIsStuck()) message.respond(bytes);
    };
    answers.set(key, connection.subscribe(subject, { callback }));
    replaced?.unsubscribe();
  }

  function confirm(id: number): void {
    connection.flush().then(
      () => main.postMessage(id),
      () => confirm(id),
    );
  }

  main.on('message', (order: KeeperOrder) => {
    if (order.kind === 'renew') pages.push({ page: order.page, seen: new Int32Array(order.page.versions.length) });
    else if (order.kind === 'answer') answer(order.key, order.subject, order.bytes);
    else if (order.kind === 'leave') answers.forEach((subscription) => subscription.unsubscribe());
    else confirm(order.id);
  });
}
