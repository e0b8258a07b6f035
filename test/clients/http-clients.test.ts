import { inspect } from 'node:util';
import Anthropic from '@anthropic-ai/sdk';
import { DynamoDBClient, GetItemCommand, TransactWriteItemsCommand } from '@aws-sdk/client-dynamodb';
import axios from 'axios';
import OpenAI from 'openai';
import { pipeline, retry, type Context, type Ref } from 'spillway';
import { openTestRuntime } from 'spillway/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { fail } from '../conformance/helpers.ts';
import { freePorts } from '../support/nats-server.ts';
import { answering, failureOf, serve } from './calls.ts';

interface Limits {
  readonly timeout?: number;
  readonly signal?: AbortSignal;
}

const apiKey = 'sk-test-0123456789abcdefghij';
const chat = { model: 'm', max_tokens: 1, messages: [] };

const openai = (baseURL: string) => new OpenAI({ baseURL, apiKey, maxRetries: 0 });
const anthropic = (baseURL: string) => new Anthropic({ baseURL, apiKey, maxRetries: 0 });
const dynamo = (endpoint: string, requestTimeout?: number) =>
  new DynamoDBClient({
    endpoint,
    region: 'us-east-1',
    defaultsMode: 'standard',
    credentials: { accessKeyId: 'AKIAIOSFODNN7EXAMPLE', secretAccessKey: apiKey },
    maxAttempts: 1,
    requestHandler: { requestTimeout, throwOnRequestTimeout: true },
  });

const clients = {
  openai: (url: string, limits: Limits = {}) => openai(url).chat.completions.create(chat, limits),
  anthropic: (url: string, limits: Limits = {}) => anthropic(url).messages.create(chat, limits),
  axios: (url: string, limits: Limits = {}) =>
    axios.post(url, chat, { ...limits, proxy: false, headers: { authorization: `Bearer ${apiKey}` } }),
  aws: (url: string, { timeout, signal }: Limits = {}) =>
    dynamo(url, timeout).send(new GetItemCommand({ TableName: 't', Key: {} }), { abortSignal: signal }),
};

/** An answer from which each of the clients can read the reason. */
const saying = (message: string) => ({ __type: 'svc#SomeException', message, error: { message } });
const whole = (value: unknown): string => inspect(value, { depth: null, maxStringLength: null });
const silent = (): Promise<string> => serve(() => {});

describe.for(Object.entries(clients))('An error of %s', ([, call]) => {
  it("is a timeout when the client's own time runs out", async () => {
    expect((await failureOf(call(await silent(), { timeout: 50 }))).kind).toBe('timeout');
  });

  it('is network for a connection that is refused, reset, or cut in the middle of the answer', async () => {
    const urls = [
      await serve((request) => request.socket.destroy()),
      await serve((request, response) => {
        response.writeHead(200, { 'content-type': 'application/json', 'content-length': 100 });
        request.resume().on('end', () => response.write('{"a', () => request.socket.end()));
      }),
      `http://127.0.0.1:${(await freePorts(1))[0]}`,
    ];

    const failures = await Promise.all(urls.map((url) => failureOf(call(url))));

    expect(failures.map(({ kind }) => kind)).toEqual(['network', 'network', 'network']);
  });

  it.for([
    [{ 'retry-after': '7' }, 7000],
    [{ 'retry-after': '7', 'retry-after-ms': '1500' }, 1500],
    [{ 'retry-after': '1798761600' }, 3_600_000],
  ] as const)('is network for a 429, and waits as %j says, for at most an hour', async ([headers, retryAfterMs]) => {
    const failure = await failureOf(call(await answering(429, saying('Slow down.'), headers)));

    expect(failure).toMatchObject({ kind: 'network', retryAfterMs, fields: { status: 429 } });
  });

  it.for([
    [429, '7', 7],
    [503, '0', 1],
    [403, '60', 60],
  ] as const)(
    'with the status %i and a Retry-After of %s is waited out under a rate limit',
    async ([status, asked, seconds]) => {
      const url = await answering(status, saying('Slow down.'), { 'retry-after': asked });
      const refusals = [await call(url).catch((error: unknown) => error)];
      const ask = (_: null, { attempt }: Context) => (refusals.length > 0 ? fail(refusals.pop()) : attempt);
      const p = pipeline('p', (flow, input: Ref<null>) =>
        flow.step('ask', input, ask, { rateLimit: { key: 'api', perMinute: 100 } }),
      );
      const runtime = await openTestRuntime({ pipelines: [p], now: 0 });
      onTestFinished(() => runtime.close());

      expect((await runtime.run(p, null)).value).toBe(1);
      expect(Math.round(runtime.now() / 1000)).toBe(seconds);
    },
  );

  it.for([
    [400, 'invalidData'],
    [401, 'permissionDenied'],
    [402, 'permissionDenied'],
    [404, 'notFound'],
    [500, 'network'],
    [529, 'network'],
  ] as const)('with the status %i is %s, and keeps the reason', async ([status, kind]) => {
    const failure = await failureOf(call(await answering(status, saying('The prompt is too long.'))));

    expect(failure).toMatchObject({ kind, fields: { status } });
    expect(whole(failure)).toContain('The prompt is too long.');
  });

  it("is network for a proxy's page, and keeps a bounded part of it", async () => {
    // The AWS client itself keeps only the first ten characters of an answer that it cannot parse.
    const page = `No route<br>${'.'.repeat(2_000_000)}`;

    const failure = await failureOf(call(await answering(502, page, { 'content-type': 'text/html' })));

    expect(failure.kind).toBe('network');
    expect(whole(failure)).toContain('No route');
    expect(whole(failure).length).toBeLessThan(40_000);
  });

  it('is neither transient nor fatal when the handler aborts the call', async () => {
    const stop = new AbortController();

    expect((await failureOf(call(await serve(() => stop.abort()), { signal: stop.signal }))).kind).toBe('unknown');
  });

  it("keeps neither a key that the answer quotes nor the answer's cookie", async () => {
    const url = await answering(401, saying(`Incorrect API key provided: ${apiKey}.`), { 'set-cookie': 'id=c00kie' });

    const record = whole(await failureOf(call(url)));

    expect(record).toContain('Incorrect API key provided: [redacted]');
    expect(record).not.toMatch(/0123456789abcdefghij|c00kie|AKIA/);
  });
});

describe('A model service', () => {
  const quota = {
    error: { message: 'You exceeded your quota.', type: 'insufficient_quota', code: 'insufficient_quota' },
  };
  const details = { error_code: 'enforced_spend_limit_reached' };
  const spendLimit = { type: 'error', error: { type: 'rate_limit_error', message: 'Spent.', details } };

  it.for([
    ['openai', quota, 'insufficient_quota'],
    ['axios', quota, 'ERR_BAD_REQUEST'],
    ['anthropic', spendLimit, 'enforced_spend_limit_reached'],
  ] as const)(
    'whose quota is spent is permissionDenied through %s, though it sends 429',
    async ([name, body, code]) => {
      expect(await failureOf(clients[name](await answering(429, body)))).toMatchObject({
        kind: 'permissionDenied',
        code,
      });
    },
  );

  it('that says x-should-retry is network, whatever its status', async () => {
    const url = await answering(409, saying('Locked.'), { 'x-should-retry': 'true' });

    expect((await failureOf(clients.anthropic(url))).kind).toBe('network');
  });

  it.for([
    ['server_error', (url: string) => openai(url).chat.completions.create({ ...chat, stream: true })],
    ['overloaded_error', (url: string) => anthropic(url).messages.create({ ...chat, stream: true })],
  ] as const)('that sends %s in the middle of a stream is network', async ([type, open]) => {
    const event = `event: error\ndata: ${JSON.stringify({ type: 'error', error: { type, message: 'Busy.' } })}\n\n`;
    const stream = await open(await answering(200, event, { 'content-type': 'text/event-stream' }));

    expect((await failureOf(stream[Symbol.asyncIterator]().next())).kind).toBe('network');
  });

  it('is called again by retry.transient after a timeout', async () => {
    const [down, up] = [await silent(), await answering(200, { id: 'answer' })];
    const ask = async (_: null, { attempt }: Context) =>
      (await (attempt === 1 ? clients.openai(down, { timeout: 50 }) : clients.openai(up))).id;
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.step('ask', input, ask, retry.transient(retry.fixed(1, 1))),
    );
    const runtime = await openTestRuntime({ pipelines: [p] });
    onTestFinished(() => runtime.close());

    expect((await runtime.run(p, null)).value).toBe('answer');
  });
});

describe('An AWS service that sends the status 400', () => {
  it.for([
    ['ProvisionedThroughputExceededException', 'network'],
    ['ThrottlingException', 'network'],
    ['RequestLimitExceeded', 'network'],
    ['TransactionConflictException', 'network'],
    ['UnrecognizedClientException', 'permissionDenied'],
    ['AccessDeniedException', 'permissionDenied'],
    ['ResourceNotFoundException', 'notFound'],
    ['ValidationException', 'invalidData'],
    ['ConditionalCheckFailedException', 'invalidData'],
  ] as const)('with %s is %s', async ([code, kind]) => {
    const url = await answering(400, { __type: `com.amazonaws.dynamodb.v20120810#${code}`, message: 'The reason.' });

    expect(await failureOf(clients.aws(url))).toMatchObject({ kind, code, message: 'The reason.' });
  });

  it.for([
    ['TransactionConflict', 'network'],
    ['ConditionalCheckFailed', 'invalidData'],
  ] as const)('for a transaction that %s cancelled is %s', async ([Code, kind]) => {
    const CancellationReasons = [{ Code: 'None' }, { Code }];
    const url = await answering(400, { __type: 'svc#TransactionCanceledException', CancellationReasons });

    const failure = await failureOf(dynamo(url).send(new TransactWriteItemsCommand({ TransactItems: [] })));

    expect(failure).toMatchObject({ kind, fields: { CancellationReasons } });
  });
});

describe('axios', () => {
  it('gives a timeout when an AbortSignal.timeout ends the call', async () => {
    expect((await failureOf(clients.axios(await silent(), { signal: AbortSignal.timeout(50) }))).kind).toBe('timeout');
  });

  it("keeps the answer's data, and the headers that explain it", async () => {
    const url = await answering(422, { field: 'age' }, { 'x-request-id': 'r1', 'x-session': 'private' });

    const { response } = (await failureOf(clients.axios(url))).fields;

    expect(response).toMatchObject({ status: 422, data: { field: 'age' }, headers: { 'x-request-id': 'r1' } });
    expect(whole(response)).not.toContain('private');
  });

  it('lets no credential of its request into a record or a log, though the service quotes them', async () => {
    const url = await serve(({ headers }, response) =>
      response.writeHead(403).end(`${headers['x-tenant']} is unknown`),
    );
    const request = () =>
      axios.post(`${url}/?key=s3cr3t-query`, 'client_secret=s3cr3t-body', {
        proxy: false,
        auth: { username: 'app', password: 's3cr3t-password' },
        headers: { 'x-tenant': 's3cr3t-header', cookie: 'id=s3cr3t-cookie' },
      });
    class Caller {
      run = (_: null, ctx: Context) =>
        request().catch((err: unknown) => {
          ctx.log.error({ err }, 'The call failed.');
          throw new Error(`Not saved: ${(err as { response: { data: string } }).response.data}`, { cause: err });
        });
      close = request;
    }
    const onFailure = async () => void (await request());
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, Caller, { onError: 'log', onFailure }));
    const runtime = await openTestRuntime({ pipelines: [p] });

    const { losses } = await runtime.run(p, null);
    await expect.poll(() => runtime.logs.length).toBe(3);
    await runtime.close();

    expect(losses[0]?.failure).toMatchObject({ kind: 'permissionDenied', message: 'Not saved: [redacted] is unknown' });
    expect(runtime.logs.filter(({ fields }) => fields.err instanceof Error)).toHaveLength(3);
    expect(whole([losses, runtime.logs])).not.toContain('s3cr3t');
  });

  it('is logged with its message and without its credentials from inside a list', async () => {
    const url = await serve((_, response) => response.writeHead(403).end());
    const call = async (_: null, ctx: Context) => {
      const request = axios.get(url, { proxy: false, headers: { 'x-tenant': 's3cr3t-header' } });
      ctx.log.warn({ results: await Promise.allSettled([request, new Date(0)]) }, 'Some calls failed.');
    };
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, call));
    const runtime = await openTestRuntime({ pipelines: [p] });
    onTestFinished(() => runtime.close());

    await runtime.run(p, null);

    const line = JSON.stringify(runtime.logs[0]?.fields);
    expect(JSON.parse(line).results).toMatchObject([
      { reason: { message: 'Request failed with status code 403' } },
      { value: '1970-01-01T00:00:00.000Z' },
    ]);
    expect(line).not.toContain('s3cr3t');
  });
});
