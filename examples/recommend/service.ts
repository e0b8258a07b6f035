import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { z } from 'zod';
import { film, films, mostVoted, type Film } from './films.ts';

const faultsSchema = z.strictObject({
  /** Answer this many ranking requests with 503. */
  failNext: z.number().optional(),
  /** Hold every ranking request until the faults change. */
  stalled: z.boolean().optional(),
  /** Answer 422 to a ranking request that has the film of this title. */
  reject: z.string().optional(),
  /** Answer 503 to every request for popular films. */
  popularDown: z.boolean().optional(),
});

export type Faults = z.infer<typeof faultsSchema>;

const rankRequest = z.object({ liked: film, candidates: z.array(film) });

export interface Service {
  readonly url: string;
  /** The films in all the ranking requests so far. */
  readonly filmsReceived: number;
  setFaults(faults: Faults): void;
  close(): Promise<void>;
}

/** Stands in for a ranking model, on loopback: `GET /popular`, `POST /rank`, and `PUT /faults` to break it. */
export async function startService(port = 0): Promise<Service> {
  const changes = new EventEmitter().setMaxListeners(0);
  let faults: Faults = {};
  let filmsReceived = 0;

  function setFaults(next: Faults): void {
    faults = { ...next };
    changes.emit('change');
  }

  async function rank({ liked, candidates }: z.infer<typeof rankRequest>): Promise<[number, unknown]> {
    filmsReceived += candidates.length;
    while (faults.stalled) await once(changes, 'change');
    if (faults.failNext) {
      faults.failNext--;
      return [503, 'overloaded'];
    }
    if (candidates.some(({ title }) => title === faults.reject)) return [422, 'no features'];
    return [200, candidates.map((each) => ({ ...each, score: score(each, liked) }))];
  }

  async function answer(request: IncomingMessage): Promise<[number, unknown]> {
    switch (`${request.method ?? ''} ${request.url ?? ''}`) {
      case 'GET /popular':
        return faults.popularDown ? [503, 'down'] : [200, mostVoted(films, 10)];
      case 'POST /rank':
        return rank(rankRequest.parse(await json(request)));
      case 'PUT /faults':
        setFaults(faultsSchema.parse(await json(request)));
        return [200, faults];
      default:
        return [404, 'no such route'];
    }
  }

  const server = createServer((request, response) => {
    const send = ([status, body]: [number, unknown]): void =>
      void response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    answer(request).then(send, (error: unknown) => send([400, String(error)]));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${z.object({ port: z.number() }).parse(server.address()).port}`,
    get filmsReceived() {
      return filmsReceived;
    },
    setFaults,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

function score(candidate: Film, liked: Film): number {
  const shares = (field: 'director' | 'genre'): number => Number(liked[field] && candidate[field] === liked[field]);
  return candidate.rating + 1.2 * shares('director') + shares('genre');
}
