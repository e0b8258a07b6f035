import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { readWhole } from './files.ts';

it('reads a file that is longer than one read may be', async () => {
  const path = import.meta.filename;
  expect(await readWhole(path, 7)).toEqual(new Uint8Array(readFileSync(path)));
});
