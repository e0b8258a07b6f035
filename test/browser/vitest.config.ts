import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

export default defineConfig(({ mode }) => ({
  ...base,
  test: {
    ...base.test,
    include: [`test/browser/*.${mode === 'measure' ? 'measure' : 'test'}.ts`],
    projects: undefined,
  },
}));
