import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import type { NatsServer } from '../support/nats-server.ts';

/** A worker has two connections: its main thread's, and that of the thread that renews leases. */
export type Which = 'main' | 'renewer' | 'both';
/** `reset`: closed, and refused from then on. The others lose bytes in silence. */
export type Cut = 'reset' | 'nothing gets out' | 'nothing gets in' | 'nothing gets out or in';

export interface Relay {
  readonly url: string;
  cut(which: Which, how?: Cut): void;
  mend(): void;
  /** Resets the connections, and refuses new ones for `ms`. */
  blip(ms: number, which?: Which): Promise<void>;
}

interface Pair {
  readonly client: Socket;
  role?: 'main' | 'renewer';
}

/** Stands between one process and a server, on loopback, until the test ends. */
export async function relayTo(server: NatsServer): Promise<Relay> {
  const pairs = new Set<Pair>();
  let fault: { which: Which; how: Cut } | undefined;
  const cutOf = ({ role }: Pair): Cut | undefined =>
    fault?.which === 'both' || fault?.which === role ? fault?.how : undefined;

  const listener = createServer({ noDelay: true }, (client) => {
    if (fault?.which === 'both' && fault.how === 'reset') return void client.destroy();
    const upstream = connect({ port: server.port, host: '127.0.0.1', noDelay: true });
    const pair: Pair = { client };
    pairs.add(pair);
    client.on('data', (bytes) => {
      pair.role ??= bytes.includes('-renewer"') ? 'renewer' : 'main';
      if (cutOf(pair) === 'reset') client.destroy();
      else if (!cutOf(pair)?.includes('out')) upstream.write(bytes);
    });
    upstream.on('data', (bytes) => cutOf(pair)?.endsWith(' in') || client.write(bytes));
    for (const socket of [client, upstream]) {
      socket.on('error', () => undefined);
      socket.on('close', () => (pairs.delete(pair), client.destroy(), upstream.destroy()));
    }
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => {
    listener.close();
    for (const { client } of pairs) client.destroy();
  });

  const resetCutPairs = (): void => pairs.forEach((pair) => cutOf(pair) && pair.client.destroy());
  const relay: Relay = {
    url: `nats://127.0.0.1:${(listener.address() as AddressInfo).port}`,
    cut(which, how = 'reset') {
      fault = { which, how };
      if (how === 'reset') resetCutPairs();
    },
    mend() {
      // A connection that has lost bytes cannot go on.
      resetCutPairs();
      fault = undefined;
    },
    async blip(ms, which = 'both') {
      relay.cut(which);
      await sleep(ms);
      relay.mend();
    },
  };
  return relay;
}
