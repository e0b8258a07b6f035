import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';

const read = (name: string): string => readFileSync(join(import.meta.dirname, '../..', name), 'utf8');

it('names no registry, so that it installs from any mirror', () => {
  expect(read('package-lock.json')).not.toContain('"resolved"');
});

it('has the version of the package, whose changelog starts with it', () => {
  const versionIn = (name: string): string => (JSON.parse(read(name)) as { version: string }).version;

  expect(versionIn('package-lock.json')).toBe(versionIn('package.json'));
  expect(/\d+\.\d+\.\d+/.exec(read('CHANGELOG.md'))?.[0]).toBe(versionIn('package.json'));
});
