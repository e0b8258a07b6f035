import { expect, it } from 'vitest';
import { proxyFor } from './proxy.ts';

it.each([
  ['http://a.test', { HTTP_PROXY: 'http://p:1', HTTPS_PROXY: 'http://p:2' }, 'http://p:1/'],
  ['https://a.test', { HTTP_PROXY: 'http://p:1', HTTPS_PROXY: 'http://p:2' }, 'http://p:2/'],
  ['https://a.test', { HTTP_PROXY: 'http://p:1' }, undefined],
  ['http://a.test', { http_proxy: 'http://p:1', HTTP_PROXY: 'http://p:2' }, 'http://p:1/'],
  ['http://a.test', { http_proxy: '', HTTP_PROXY: 'p:2' }, 'http://p:2/'],
  ['http://a.test', { HTTP_PROXY: 'p:1', no_proxy: 'a.test' }, undefined],
])('sends %s under %j to %s', (url, env, proxy) => {
  expect(proxyFor(new URL(url), env)?.href).toBe(proxy);
});

it.each([
  ['localhost:8080', '', true],
  ['127.0.0.2', '', true],
  ['[::1]:8080', '', true],
  ['a.test', 'b.test, *', true],
  ['api.a.test', 'A.test', true],
  ['a.test', '.a.test', true],
  ['api.a.test', '*.a.test', true],
  ['data.test', 'a.test', false],
  ['a.test', 'a.test:80', true],
  ['a.test:81', 'a.test:80', false],
  ['10.1.2.3', '10.0.0.0/8', true],
  ['11.1.2.3', '10.0.0.0/8,11.1.2.4,11.0.0.0/x', false],
  ['[fd00::1]', 'fd00::/8', true],
  ['[fd00::1]:81', '[fd00::1]:81', true],
])('reaches %s under NO_PROXY=%s directly: %s', (host, NO_PROXY, isDirect) => {
  expect(proxyFor(new URL(`http://${host}`), { HTTP_PROXY: 'p:1', NO_PROXY }) === undefined).toBe(isDirect);
});

it.each(['ftp://ann:hunter2@p', 'http://ann:hunter2%@p'])('refuses the proxy %s, without repeating it', (value) => {
  expect(() => proxyFor(new URL('http://a.test'), { HTTP_PROXY: value })).toThrow(
    /^HTTP_PROXY is not like http:\/\/user:password@host:3128\. Correct it, or add a\.test to NO_PROXY\.$/,
  );
});
