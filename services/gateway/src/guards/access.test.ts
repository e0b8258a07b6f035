import { expect, it } from 'vitest';
import { Access, checkListening } from './access.ts';

it.each(['0.0.0.0', '::', '0', '192.0.2.1', 'ops.example', '127.0.0.1.example'])('needs a token for %s', (host) => {
  expect(() => checkListening({ port: 0, host, token: false })).toThrow(/not a loopback address.*--no-token/);
  checkListening({ port: 0, host, token: 'sesame' });
});

it('refuses a token that no caller could send', () => {
  for (const token of ['sesame\n', '']) expect(() => checkListening({ port: 0, token })).toThrow(/visible ASCII/);
});

it('takes any address as the Host on a network, as probes send, but no foreign name', () => {
  const access = new Access({ port: 0, host: '0.0.0.0', token: 'sesame' });
  access.checkSite({ host: '192.0.2.1:7745' });
  expect(() => access.checkSite({ host: 'other.example' })).toThrow(/--allow-host/);
  expect(() => new Access({ port: 0, token: false }).checkSite({ host: '192.0.2.1:7745' })).toThrow(/--allow-host/);
});
