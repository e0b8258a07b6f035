import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RunView } from 'spillway';
import { expect, it } from 'vitest';
import { streamViews } from './view-stream.ts';

it('asks for no view while the reader has not taken the last', async () => {
  let latest = { id: 'a-0', status: 'running', revision: 1 } as RunView;
  let asked = 0;
  const views = { next: () => Promise.resolve({ value: (asked++, latest) }) };
  const written: string[] = [];
  let take = () => {};
  const out = new Writable({
    highWaterMark: 1,
    write: (bytes, _, done) => (written.push(String(bytes)) === 1 ? void (take = done) : done()),
  });
  const streaming = streamViews(latest, views, out, { signal: new AbortController().signal, follow: false });
  await sleep(250);
  expect(asked).toBe(0);
  latest = { ...latest, status: 'succeeded' };
  take();
  await streaming;
  expect(written.map((text) => /event: (\w+).*"status":"(\w+)/s.exec(text)?.slice(1).join(' '))).toEqual([
    'view running',
    'view succeeded',
    'end succeeded',
  ]);
});
