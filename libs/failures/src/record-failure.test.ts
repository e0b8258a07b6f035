import { inspect } from 'node:util';
import { describe, expect, it, vi } from 'vitest';
import { PipelineError } from '@spillway/base';
import { encode } from '@spillway/values';
import { recordFailure } from './record-failure.ts';

vi.stubEnv('VENDOR_API_KEY', 'from-the-3nvironment');
vi.stubEnv('VENDOR_CREDENTIALS', '/etc/vendor/account-1.json');

const record = (thrown: unknown) => recordFailure(thrown, { path: 'p', attempt: 1, worker: 'w', at: 0 });
const withFields = (fields: object, message = 'oops'): Error => Object.assign(new Error(message), fields);

describe('A credential', () => {
  it.each([
    ['postgres://app:hunter2@db:5432/films', 'postgres://[redacted]@db:5432/films'],
    ['redis://:p@ss/w#rd@cache is down', 'redis://[redacted]@cache is down'],
    ['https://t0ken@git.test/repo', 'https://[redacted]@git.test/repo'],
    ['GET /v1?id=7&api_key=abc&key=def&page=2', 'GET /v1?id=7&api_key=[redacted]&key=[redacted]&page=2'],
    ['/f?X-Amz-Signature=abc&code=0123456789abcdefghijkl', '/f?X-Amz-Signature=[redacted]&code=[redacted]'],
    ['Server=db;User Id=sa;Password=hunter;', 'Server=db;User Id=sa;Password=[redacted];'],
    ["host=db password='two words' dbname=x", "host=db password='[redacted]' dbname=x"],
    ['{"user":"ann","client_secret":"a \\"b"}', '{"user":"ann","client_secret":"[redacted]"}'],
    ['"{\\"token\\":\\"abc\\"}"', '"{\\"token\\":\\"[redacted]\\"}"'],
    ['Authorization: Basic YW5uOnNlc2FtZQ', 'Authorization: [redacted]'],
    ['Cookie: a=b; c=d', 'Cookie: [redacted]'],
    ['x-api-key: 4f9a8b7c', 'x-api-key: [redacted]'],
    ['"Bearer abc123def" is not valid', '"Bearer [redacted]" is not valid'],
    ['Wrong API key provided: Bearer abc123def', 'Wrong API key provided: Bearer [redacted]'],
    ['token=Bearer abc123def', 'token=[redacted] [redacted]'],
    ['The key sk-ant-api03-abcdefghijklmnop is revoked', 'The key [redacted] is revoked'],
    ['eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln expired', '[redacted] expired'],
    [
      'POST https://hooks.slack.com/services/T0/B0/xyz failed',
      'POST https://hooks.slack.com/services/[redacted] failed',
    ],
    ['Nobody has from-the-3nvironment', 'Nobody has [redacted]'],
  ])('in %s is left out of the message, the stack and the fields', (text, kept) => {
    const { message, stack, fields } = record(withFields({ detail: [{ text }] }, text));

    expect([message, stack?.split('\n')[0], fields]).toEqual([kept, `Error: ${kept}`, { detail: [{ text: kept }] }]);
  });

  it.each([
    'password: Required',
    'Unexpected token: }',
    'Unexpected token: "SELECT"',
    '{"site":"https://shop.test","user":"ann@mail.test"}',
    'Invalid token: expired',
    'max_tokens: 4096 is too many, and max_tokens=5000 too',
    'Basic authentication is off',
    'Missing authorization: sign in first',
    'The URL is not like http://user:password@host:3128',
    'Key (id)=(1) already exists',
    'http://host:8080/users/@ann?page=2',
    'file:///app/node_modules/@scope/name/index.js',
    'Cannot open /etc/vendor/account-1.json',
  ])('is not seen in %s', (text) => {
    expect(record(new Error(text)).message).toBe(text);
  });

  it("that a request sent in its body or as a basic login is left out of the service's answer", () => {
    const config = { headers: { Authorization: `Basic ${btoa('ann:s3cr3t-1')}` }, data: '{"password":"s3cr3t-2"}' };

    expect(record(withFields({ config }, 'Neither s3cr3t-1 nor s3cr3t-2')).message).toBe(
      'Neither [redacted] nor [redacted]',
    );
  });

  it('is left out wherever in an error it is', () => {
    const secret = 'password=s3cr3t';
    const thrown = [
      withFields({ options: { db: { password: 's3cr3t' }, apiKey: 's3cr3t' } }),
      withFields({ request: { headers: { 'x-own': 's3cr3t' }, body: 's3cr3t' }, headers: { 'x-own': 's3cr3t' } }),
      withFields({ code: secret, stderr: Buffer.from(secret), url: new URL('https://a:s3cr3t@host.test') }),
      withFields({ settings: new Map([['token', 's3cr3t']]), tried: new Set([secret]) }),
      withFields({ stack: `Error\n    at f (a.js:1:1)\nCaused by: ${secret}` }),
      new AggregateError([new Error('first'), new Error(secret)]),
      new Error(`${'.'.repeat(8170)}postgres://app:s3cr3t-and-more@db`),
      { user: 'ann', password: 's3cr3t' },
      secret,
    ];

    expect(inspect(thrown.map(record), { depth: null, maxStringLength: null })).not.toMatch(/s3cr3t|73 33 63/);
  });
});

describe('Nested errors', () => {
  it('of an AggregateError are all kept, and the first is the cause', () => {
    const errors = [withFields({ code: 'ECONNREFUSED' }, 'first'), withFields({ status: 503 }, 'second')];

    expect(record(new AggregateError(errors))).toMatchObject({
      kind: 'network',
      cause: { message: 'first' },
      fields: { errors: [{ code: 'ECONNREFUSED' }, { message: 'second', fields: { status: 503 } }] },
    });
  });

  it("in a wrapper's own field give the kind and the wait", () => {
    const lastError = withFields({ statusCode: 429, responseHeaders: { 'Retry-After': '2' } });

    expect(record(withFields({ lastError }))).toMatchObject({ kind: 'network', retryAfterMs: 2000 });
  });

  it('take bounded room, however many there are', () => {
    const big = Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`f${n}`, 'x'.repeat(20_000)]));
    let error: Error = withFields(big);
    for (let depth = 0; depth < 20; depth++) error = Object.assign(new AggregateError(Array(1000).fill(error)), big);

    expect(encode(record(error)).length).toBeLessThan(200_000);
  });

  it('make a refused certificate lasting, though the client calls it a failed connection', () => {
    class APIConnectionError extends Error {}
    const cause = new TypeError('fetch failed', { cause: withFields({ code: 'CERT_HAS_EXPIRED' }) });

    expect(record(new APIConnectionError('Connection error.', { cause })).kind).toBe('unknown');
  });
});

it.each([
  [3_599_999, 3_599_999],
  [1e12, 3_600_000],
  [Infinity, 3_600_000],
  [-1, undefined],
  [NaN, undefined],
])('takes a retryAfterMs of %d for %d', (retryAfterMs, kept) => {
  expect(record(new PipelineError('Busy.', { retryAfterMs })).retryAfterMs).toBe(kept);
});
