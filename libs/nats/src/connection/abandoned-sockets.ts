import type { Socket } from 'node:net';
import { DebugEvents, type NatsConnection } from 'nats';

/** The client has no public way to its socket. This is only read, and the client is pinned to a version that has it. */
interface ClientInternals {
  readonly protocol: { readonly transport: { readonly socket?: Socket } };
}

/**
 * nats 2.29 leaves the socket of a timed-out reconnection open. It keeps the process alive, and when it closes at last
 * the client takes its healthy connection for lost. And before it leaves a server that has stopped answering pings, it waits
 * for its writes to that server to drain, which they never do. Returns a function that destroys the current socket.
 */
export function destroyAbandonedSockets(connection: NatsConnection): () => void {
  const { protocol } = connection as unknown as ClientInternals;
  let { transport } = protocol;
  void (async () => {
    // Each attempt to connect has a new transport by the time that its event arrives.
    for await (const { type } of connection.status()) {
      if (type === DebugEvents.StaleConnection || transport !== protocol.transport) transport.socket?.destroy();
      transport = protocol.transport;
    }
  })();
  return () => void protocol.transport.socket?.destroy();
}
