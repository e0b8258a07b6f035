import type { ServerResponse } from 'node:http';
import { HttpError } from './errors/errors.ts';

/** Made once, since every response closes, and an exception's stack is slow to make. */
const callerLeft = new HttpError('closed', 'The request has ended.');

/** Calls back once, when the caller has been answered or has gone. */
export function whenClosed(response: ServerResponse, callback: () => void): void {
  const { socket } = response.req;
  if (socket.destroyed) {
    callback();
    return;
  }
  let isOpen = true;
  const closed = (): void => {
    if (!isOpen) return;
    isOpen = false;
    socket.off('close', closed);
    callback();
  };
  response.on('close', closed);
  // A response that is pipelined behind another is not told when the connection drops.
  if (!response.socket) socket.setMaxListeners(0).on('close', closed);
}

/** Aborts when the response closes, or with `also`. */
export function closeSignal(response: ServerResponse, also?: AbortSignal): AbortSignal {
  const closed = new AbortController();
  const abort = (): void => {
    also?.removeEventListener('abort', abort);
    closed.abort(callerLeft);
  };
  also?.addEventListener('abort', abort);
  whenClosed(response, abort);
  if (also?.aborted) abort();
  return closed.signal;
}
