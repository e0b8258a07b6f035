import type { Bus } from '@spillway/engine';
import { engineError } from './errors.ts';
import type { Link } from './link.ts';
import type { Server } from './server.ts';

export function memoryBus(server: Server, link: Link): Bus {
  const route = (subject: string, bytes: Uint8Array, answer?: (bytes: Uint8Array) => void): boolean => {
    const audience = server.audienceOf(subject);
    for (const { link: other, receive } of audience)
      other.deliver(() => receive(Buffer.from(bytes), (reply) => answer && other.send(() => answer(reply))));
    return audience.length > 0;
  };
  const publish: Bus['publish'] = (subject, bytes) => link.send(() => route(subject, bytes));
  return {
    publish,
    broadcast: publish,
    request: (subject, bytes, timeoutMs) =>
      link.call<Uint8Array>(timeoutMs, (answer) => {
        if (!route(subject, bytes, answer)) answer(engineError('noResponders', `Nobody listens on ${subject}.`));
      }),
    subscribe(subject, receive, group) {
      const subscriber = { link, group, receive };
      server.subscribers.set(subject, (server.subscribers.get(subject) ?? new Set()).add(subscriber));
      return { stop: () => void server.subscribers.get(subject)?.delete(subscriber) };
    },
    flush: () => link.call<undefined>(server.options.answerMs, (answer) => answer(undefined)),
  };
}
