import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { root, writeToDist } from './dist.ts';
import { licenceNotices } from './licence-notices.ts';

const project = join(root, 'services/dashboard');

/** The dashboard takes a few pure functions from the libraries. This lets the rest, which needs Node, be dropped. */
const shakeLibraries: Plugin = {
  name: 'shake-libraries',
  setup(bundler): void {
    bundler.onResolve({ filter: /./ }, ({ path, importer, resolveDir }) => {
      if (!importer.startsWith(join(root, 'libs'))) return undefined;
      return { sideEffects: false, ...(path.startsWith('.') ? { path: join(resolveDir, path) } : { external: true }) };
    });
  },
};

/** Writes `dist/dashboard`: static files that load nothing from elsewhere. */
export async function bundleDashboard(): Promise<void> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: ['src/main.tsx', 'src/styles/index.css'].map((file) => ({ in: join(project, file), out: 'app' })),
    outdir: 'dashboard',
    tsconfig: join(project, 'tsconfig.json'),
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    banner: { js: '/*! The licences of the libraries in this file are in licences.txt. */' },
    plugins: [shakeLibraries],
    metafile: true,
    write: false,
    logLevel: 'silent',
  });

  const write = (name: string, content: string | Uint8Array): void => writeToDist(join('dashboard', name), content);
  for (const { path, contents } of outputFiles) write(basename(path), contents);
  for (const name of readdirSync(join(project, 'public'))) write(name, readFileSync(join(project, 'public', name)));
  write('licences.txt', licenceNotices(metafile));
}
