import type { Socket } from 'node:net';
import type { NatsConnection } from 'nats';

interface ClientInternals {
  readonly protocol: { readonly transport: { readonly socket?: Socket }; prepare(): unknown; disconnect(): void };
}

/**
 * nats 2.29 leaves the socket of a timed-out reconnection open. It keeps the process alive, and when it closes at last
 * the client takes its healthy connection for lost. And before it leaves a server that has stopped answering pings, it waits
 * for its writes to that server to drain, which they never do. Returns a function that destroys the current socket.
 */
export function destroyAbandonedSockets(connection: NatsConnection): () => void {
  const { protocol } = connection as unknown as ClientInternals;
  const destroy = (): void => void protocol.transport.socket?.destroy();
  const prepare = protocol.prepare.bind(protocol);
  protocol.prepare = () => {
    destroy();
    return prepare();
  };
  const disconnect = protocol.disconnect.bind(protocol);
  protocol.disconnect = () => {
    disconnect();
    destroy();
  };
  return destroy;
}
