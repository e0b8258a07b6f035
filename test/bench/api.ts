import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Agent, request, type IncomingMessage } from 'node:http';
import { startCommand } from './command.ts';
import type { Rig } from './rig.ts';

const token = randomUUID();

export class Api {
  private readonly agent = new Agent({ keepAlive: true });

  constructor(private readonly port: string) {}

  open(path: string, body?: object): Promise<IncomingMessage> {
    const { agent, port } = this;
    const method = body ? 'POST' : 'GET';
    const headers = { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) };
    return new Promise((resolve, reject) => {
      request({ host: '127.0.0.1', port, path: `/api/v1${path}`, agent, method, headers }, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body));
    });
  }

  async call<T>(path: string, body?: object): Promise<T> {
    const response = await this.open(path, body);
    let text = '';
    await once(
      response.setEncoding('utf8').on('data', (piece: string) => (text += piece)),
      'end',
    );
    assert.ok((response.statusCode ?? 500) < 300, text);
    return JSON.parse(text) as T;
  }
}

/** With modules, the server is a worker too. */
export async function serving<T>(rig: Rig, modules: string[], measure: (api: Api) => Promise<T>): Promise<T> {
  const server = startCommand(rig, ['serve', ...modules, '--port', '0', '--token', token]);
  try {
    return await measure(new Api(await server.printed(/Serving http:\/\/127\.0\.0\.1:(\d+)/)));
  } finally {
    server.child.kill('SIGKILL');
    await server.ended;
  }
}
