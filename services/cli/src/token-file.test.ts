import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { keptToken } from './token-file.ts';

function newPlace(): string {
  const home = mkdtempSync(join(tmpdir(), 'spillway-token-'));
  onTestFinished(() => rmSync(home, { recursive: true }));
  return join(home, 'spillway', 'token');
}

it('gives one token to all who race to make it, in a file that only its owner can read and git ignores', async () => {
  const file = newPlace();
  const tokens = await Promise.all(Array.from({ length: 20 }, () => keptToken(file)));
  expect([...new Set(tokens)]).toEqual([expect.stringMatching(/^[\da-f]{64}$/)]);
  expect([file, dirname(file)].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
  expect(readdirSync(dirname(file))).toEqual(['.gitignore', 'token']);
  expect(readFileSync(join(dirname(file), '.gitignore'), 'utf8')).toBe('*\n');
  expect(await keptToken(newPlace())).not.toBe(tokens[0]);
});

it.each([0o640, 0o604, 0o602])('does not trust a file with the mode %i', async (mode) => {
  const file = newPlace();
  await keptToken(file);
  chmodSync(file, mode);
  await expect(keptToken(file)).rejects.toThrow(/other users may read or change it. Delete it/);
});

it("does not trust another user's file", async () => {
  const file = newPlace();
  await keptToken(file);
  const user = vi.spyOn(process as Required<NodeJS.Process>, 'geteuid').mockReturnValue(statSync(file).uid + 1);
  onTestFinished(() => user.mockRestore());
  await expect(keptToken(file)).rejects.toThrow(/another user owns it/);
});

it('takes neither an empty file nor a pipe for a token', async () => {
  const file = newPlace();
  mkdirSync(dirname(file));
  writeFileSync(file, '', { mode: 0o600 });
  await expect(keptToken(file)).rejects.toThrow(/does not hold a token/);
  rmSync(file);
  execFileSync('mkfifo', [file]);
  await expect(keptToken(file)).rejects.toThrow(/not a file/);
});

it('says what to set if the file cannot be made', async () => {
  const file = newPlace();
  writeFileSync(dirname(file), '');
  await expect(keptToken(file)).rejects.toThrow(/Cannot keep a token in .*XDG_STATE_HOME.*SPILLWAY_TOKEN/);
});
