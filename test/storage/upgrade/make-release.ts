import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from '../../../scripts/dist.ts';
import { pack } from '../formats/archive.ts';
import { releaseArchive } from './release.ts';

// Builds Spillway 0.1.0 from Git's history, and packs its JavaScript, so that the tests need no history:
//   JITI_TSCONFIG_PATHS=true npx jiti test/storage/upgrade/make-release.ts

const commit = '68df4a5';
const dir = mkdtempSync(join(tmpdir(), 'spillway-release-'));
try {
  execFileSync('tar', ['-x', '-C', dir], {
    input: execFileSync('git', ['archive', commit], { cwd: root, maxBuffer: 2 ** 28 }),
  });
  symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'));
  execFileSync('npx', ['jiti', 'scripts/build.ts', '--no-types'], { cwd: dir, stdio: 'inherit' });
  const filter = (path: string) => /[\\/]dist([\\/][^\\/]+\.js)?$/.test(path);
  cpSync(join(dir, 'dist'), join(dir, 'package', 'dist'), { recursive: true, filter });
  cpSync(join(dir, 'package.json'), join(dir, 'package', 'package.json'));
  pack(join(dir, 'package'), { commit }, releaseArchive);
} finally {
  rmSync(dir, { recursive: true });
}
