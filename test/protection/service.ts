import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';

export const module = join(import.meta.dirname, 'fixtures/pipelines.ts');

export interface Request {
  readonly sentAt: number;
  readonly arrivedAt: number;
  readonly pid: number;
  readonly attempt: number;
  readonly cost: number;
}

/** An HTTP service on loopback that keeps every request. */
export class Service {
  readonly requests: Request[] = [];
  /** Gives the status. A 429 asks for a wait of a second. */
  answer: (request: Request) => number | Promise<number> = () => 200;
  private readonly server = createServer(({ headers }, response) => {
    const [sentAt = 0, pid = 0, attempt = 0, cost = 0] = ['x-sent-at', 'x-pid', 'x-attempt', 'x-cost'].map((name) =>
      Number(headers[name]),
    );
    const request = { sentAt, arrivedAt: Date.now(), pid, attempt, cost };
    this.requests.push(request);
    void Promise.resolve(this.answer(request)).then((status) =>
      response.writeHead(status, status === 429 ? { 'retry-after': '1' } : {}).end('null'),
    );
  });

  static async start(): Promise<Service> {
    const service = new Service();
    await once(service.server.listen(0, '127.0.0.1'), 'listening');
    return service;
  }

  get params(): { url: string } {
    return { url: `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/` };
  }

  stop(): void {
    this.server.close();
    this.server.closeAllConnections();
  }
}
