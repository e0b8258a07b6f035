import { Readable } from 'node:stream';
import { decodeMessage, encodeMessage, type LogRecord } from '@spillway/engine';
import { encode } from '@spillway/values';
import { expect, it } from 'vitest';
import { upgradeJournal } from './journals.ts';

const old = (sequence: number, content: object): LogRecord => ({ sequence, bytes: encode([1, content]) });

async function read(after: number, ...records: LogRecord[]) {
  const found: object[] = [];
  for await (const { sequence, bytes } of upgradeJournal(Readable.from(records), after))
    found.push({ sequence, ...(decodeMessage(bytes) as object) });
  return found;
}

it('links each old record to the one before it', async () => {
  expect(await read(2, old(3, { header: {} }), old(7, { start: 3 }), old(9, { start: 3 }))).toEqual([
    { sequence: 3, header: {} },
    { sequence: 7, start: 3, previous: 3 },
    { sequence: 9, start: 3, previous: 7 },
  ]);
  expect(await read(7, old(9, { start: 3 }))).toEqual([{ sequence: 9, start: 3, previous: 7 }]);
});

it('does not mend the link of a new record, so that a gap before it is still seen', async () => {
  const afterGap = { sequence: 9, bytes: encodeMessage({ start: 3, previous: 7 }) };

  expect((await read(2, old(3, { header: {} }), afterGap))[1]).toEqual({ sequence: 9, start: 3, previous: 7 });
});

it("leaves out the end of an old journal that has come back without its start, but not the key's next run", async () => {
  expect(await read(2, old(7, { start: 3 }), old(9, { start: 3 }), old(12, { header: {} }))).toEqual([
    { sequence: 12, header: {} },
  ]);
});
