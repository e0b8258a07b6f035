import { mkdirSync } from 'node:fs';
import { Agent, request, type IncomingHttpHeaders } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { serveGateway, type Gateway, type GatewayOptions } from '@spillway/gateway';
import { pipeline, PipelineError, type Context, type Ref, type Runtime } from 'spillway';
import { onTestFinished, vi } from 'vitest';
import type { Site } from '../support/harness.ts';

function double(n: number, ctx: Context) {
  if (n >= 0 || ctx.get('lenient', false)) return n * 2;
  throw new PipelineError(`${n} is negative`, { kind: 'invalidData', code: 'NEGATIVE' });
}

const fixed = [
  pipeline('echo', (flow, input: Ref) => flow.step('echo', input, (value) => value)),
  pipeline('single', (flow, n: Ref<number>) => flow.step('double', n, double)),
  pipeline('doubled', (flow, rows: Ref<number[]>) =>
    flow.map('double', rows, double, { onError: 'deadLetter', minSuccess: 0 }),
  ),
  pipeline('checked', (flow, rows: Ref<{ ok: boolean }[]>) =>
    flow.map('check', rows, (row) => (row.ok ? row : Promise.reject(new Error('Not ok.'))), { onError: 'deadLetter' }),
  ),
  pipeline('summed', (flow, rows: Ref<number[]>) =>
    flow.step('sum', flow.map('double', rows, double, { onError: 'deadLetter' }), (all) => all.length),
  ),
];

/** A pipeline whose calls wait until the test opens it. */
export function gate() {
  const signals: AbortSignal[] = [];
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const gated = pipeline('gated', (flow, input: Ref) =>
    flow.step('wait', input, (_, { signal }) => (signals.push(signal), opened.then(() => 'through'))),
  );
  return {
    gated,
    signals,
    open,
    reached: (count = 1) => eventually(() => signals[count - 1] ?? Promise.reject(new Error('Not yet.'))),
  };
}

export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 20_000, interval: 10 });

export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  json: any;
}

interface Sent {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Buffer;
  signal?: AbortSignal;
}

/** Calls a server. Unlike `fetch`, it sends any Host and any path as given. */
export class Caller {
  private readonly headers: Record<string, string>;

  constructor(
    readonly url: string,
    token?: string,
  ) {
    this.headers = token === undefined ? {} : { authorization: `Bearer ${token}` };
  }

  send(path: string, { body, ...options }: Sent = {}): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const headers = { ...this.headers, ...options.headers };
      request(this.url, { ...options, headers, path, agent: new Agent({ keepAlive: true }) }, (response) => {
        const { statusCode: status = 0, headers } = response;
        const isJson = headers['content-type']?.startsWith('application/json');
        text(response).then((text) => resolve({ status, headers, text, json: isJson && JSON.parse(text) }), reject);
      })
        .on('error', reject)
        .end(body);
    });
  }

  get(path: string, sent?: Sent) {
    return this.send(`/api/v1${path}`, sent);
  }

  /** Text and bytes are sent as they are. */
  post(path: string, body: unknown = {}, sent: Sent = {}) {
    return this.get(path, {
      ...sent,
      method: 'POST',
      headers: { 'content-type': 'application/json', ...sent.headers },
      body: typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body),
    });
  }

  /** Resolves once the stream is open. `events` fills as they come. */
  async watch(id: string, query = '') {
    const stop = new AbortController();
    const response = await fetch(`${this.url}/api/v1/runs/${id}/watch${query}`, {
      headers: this.headers,
      signal: stop.signal,
    });
    const events: { event: string; data: Answer['json'] }[] = [];
    const read = async () => {
      let rest = '';
      for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
        const blocks = (rest + piece).split('\n\n');
        rest = blocks.pop() ?? '';
        for (const block of blocks) {
          const [, event, data = ''] = /^event: (.*)\ndata: (.*)$/.exec(block) ?? [];
          if (event) events.push({ event, data: JSON.parse(data) });
        }
      }
    };
    const ended = read().catch((error) => (stop.signal.aborted ? undefined : Promise.reject(error)));
    return { events, ended, stop: () => stop.abort() };
  }
}

export async function gatewayOn(site: Site, runtime: Runtime, options: Partial<GatewayOptions> = {}) {
  const dashboard = join(site.dir, 'dashboard');
  mkdirSync(dashboard, { recursive: true });
  const error = (fields: Record<string, unknown>, message: string) =>
    void site.logs.push({ level: 'error', fields, message });
  const logger = { debug: error, info: error, warn: error, error };
  const gateway: Gateway = await serveGateway(runtime, { port: 0, token: false, dashboard, ...options }, logger);
  onTestFinished(() => gateway.close());
  return { gateway, dashboard, api: new Caller(gateway.url) };
}

/** A worker, and a gateway that on NATS has no pipelines of its own. */
export async function served(site: Site, options: Partial<GatewayOptions> = {}) {
  const held = gate();
  const runtime = await site.onlineCaller(await site.worker([...fixed, held.gated]));
  return { ...held, runtime, ...(await gatewayOn(site, runtime, options)) };
}
