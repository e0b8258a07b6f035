import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { whenClosed } from '../response-close.ts';

/**
 * How long a client may take nothing of what waits for it. The system buffers megabytes and reports progress only
 * in large steps, so a slow reader gets more time unless its place is needed.
 */
const patienceSeconds = { crowded: 30, usual: 120 };
/** Requests that are sent on one connection without waiting for their answers. Each may hold a file open. */
const mostPipelined = 32;
/** For a caller that is still sending to read why it was refused. */
const lingerMs = 2000;
const pieceBytes = 64 * 1024;

interface Connection {
  unanswered: number;
  /** Bytes that the system had taken at the last look. */
  sent: number;
  stalledSeconds: number;
}

/**
 * Drops clients that have stopped reading, until `server` closes. One for which nothing waits, as during a long run, is left
 * alone. Call the result with each response: on `localhost`, some come from a second server that Fastify starts.
 */
export function dropStalledReaders(server: Server, isCrowded: () => boolean): (response: ServerResponse) => void {
  const connections = new Map<Socket, Connection>();

  // Looks are counted, and no time is measured, so that a handler which blocks the thread gets no reader dropped.
  const looking = setInterval(() => {
    const patience = isCrowded() ? patienceSeconds.crowded : patienceSeconds.usual;
    for (const [socket, connection] of connections) {
      const sent = socket.bytesWritten - socket.writableLength;
      const isStalled = socket.writableLength > 0 && sent === connection.sent;
      connection.sent = sent;
      connection.stalledSeconds = isStalled ? connection.stalledSeconds + 1 : 0;
      // A reset also frees what the system still holds for the client.
      if (connection.stalledSeconds >= patience) socket.resetAndDestroy();
    }
  }, 1000).unref();
  server.once('close', () => clearInterval(looking));

  return (response) => {
    const { socket } = response.req;
    if (socket.destroyed) return;
    const connection = connections.get(socket) ?? { unanswered: 0, sent: 0, stalledSeconds: 0 };
    if (!connections.has(socket)) socket.once('close', () => connections.delete(socket));
    connections.set(socket, connection);
    if (++connection.unanswered > mostPipelined) socket.destroy();
    whenClosed(response, () => connection.unanswered--);
  };
}

/** A write shows no progress until all of it has gone, so a long text is written in pieces. */
export function piecesOf(text: string): Buffer[] {
  const bytes = Buffer.from(text);
  return Array.from({ length: Math.ceil(bytes.length / pieceBytes) }, (_, n) =>
    bytes.subarray(n * pieceBytes, (n + 1) * pieceBytes),
  );
}

export function sendJson(reply: FastifyReply, json: string): FastifyReply {
  reply.type('application/json; charset=utf-8');
  if (json.length <= pieceBytes) return reply.send(json);
  return reply.header('content-length', Buffer.byteLength(json)).send(Readable.from(piecesOf(json)));
}

/** Hangs up soon if the request's body goes on arriving. Node would read all of it, however long. */
export function cutShort(request: IncomingMessage): void {
  const { socket, headers } = request;
  if (!headers['transfer-encoding'] && !Number(headers['content-length'])) return;
  setTimeout(() => request.complete || socket.destroy(), lingerMs).unref();
}
