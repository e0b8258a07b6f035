/** The renewer thread: renews leases and answers probes on a connection of its own, while the main thread can be heard. */
import { parentPort, receiveMessageOnPort, workerData, type MessagePort } from 'node:worker_threads';
import { Events, type Auth, type Msg, type Subscription } from 'nats';
import { destroyAbandonedSockets } from '../connection/abandoned-sockets.ts';
import { dial, safeAuthenticator } from '../connection/connect.ts';
import { natsOptionsFrom } from '../connection/credentials.ts';
import type { LeaseRenewerData, LeaseRenewerOrder } from './renewer-messages.ts';
import { renewalsOf, RENEW, type LeasePage } from './lease-table.ts';
import { Pulse } from './pulse.ts';

const { options, credentialFile, signer, renewEveryMs, stuckMs, pulse: shared } = workerData as LeaseRenewerData;
const main = parentPort as MessagePort;
const pulse = new Pulse(shared.mostUnheard, shared.cells);

function authenticate(nonce?: string): Auth {
  if (credentialFile) {
    const file = { [credentialFile.kind === 'creds' ? 'credsFile' : 'nkeyFile']: credentialFile.path };
    return (natsOptionsFrom({ url: options.servers.join(), ...file }).authenticator as typeof authenticate)(nonce);
  }
  if (!signer) return;
  const answers = Atomics.load(signer.signal, 0);
  signer.port.postMessage(nonce);
  Atomics.wait(signer.signal, 0, answers);
  return receiveMessageOnPort(signer.port)?.message as Auth;
}

// When it fails, the server refuses this attempt and the client makes another.
const authenticator = safeAuthenticator({ ...options, authenticator: authenticate }, () => undefined);
const connection = await dial({ ...options, authenticator, waitOnFirstConnect: true });
destroyAbandonedSockets(connection);

connection.subscribe(shared.subject, { callback: () => pulse.hear() });
pulse.hear();
void (async () => {
  // The beats that this connection has missed are no fault of the main thread, which may be blocked by now.
  for await (const { type } of connection.status()) if (type === Events.Reconnect) pulse.hear();
})();

let lastBeats = 0;
let lastBeatAt = performance.now();
function mainIsWell(): boolean {
  if (pulse.beats !== lastBeats) [lastBeats, lastBeatAt] = [pulse.beats, performance.now()];
  return !pulse.isUnheard && performance.now() - lastBeatAt <= stuckMs;
}

const pages: LeasePage[] = [];
const due = renewalsOf(pages);
setInterval(() => {
  if (mainIsWell()) for (const subject of due()) connection.publish(subject, RENEW);
}, renewEveryMs);

const answers = new Map<string, Subscription>();
function answer(key: string, subject: string, bytes: Uint8Array): void {
  const replaced = answers.get(key);
  const callback = (error: unknown, message: Msg): void => {
    if (!error && mainIsWell()) message.respond(bytes);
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

main.on('message', (order: LeaseRenewerOrder) => {
  if (order.kind === 'renew') pages.push(order.page);
  else if (order.kind === 'answer') answer(order.key, order.subject, order.bytes);
  else if (order.kind === 'leave') answers.forEach((subscription) => subscription.unsubscribe());
  else confirm(order.id);
});
