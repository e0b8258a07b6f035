import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { defaultExclude, defineConfig } from 'vitest/config';

interface TsConfig {
  readonly compilerOptions: { readonly paths: Record<string, [string]> };
}

const root = import.meta.dirname;
const { paths } = (JSON.parse(readFileSync(resolve(root, 'tsconfig.base.json'), 'utf8')) as TsConfig).compilerOptions;

export default defineConfig({
  resolve: {
    alias: Object.entries(paths).map(([name, [file]]) => ({
      find: new RegExp(`^${name}$`),
      replacement: resolve(root, file),
    })),
  },
  test: {
    projects: [
      // These need only source, not `dist` or a server, so Nx can cache their results.
      { extends: true, test: { name: 'unit', include: ['{libs,services}/**/*.test.ts'] } },
      {
        extends: true,
        test: {
          name: 'system',
          include: ['{examples,test}/**/*.test.ts'],
          exclude: [...defaultExclude, 'test/browser/**'],
          globalSetup: 'test/support/global-setup.ts',
        },
      },
    ],
    // Many tests start servers and workers of their own, so more at once only makes them time out.
    maxWorkers: 2,
    testTimeout: 30_000,
    hookTimeout: 60_000,
  },
});
