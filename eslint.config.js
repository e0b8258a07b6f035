import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import reactHooks from 'eslint-plugin-react-hooks';
import { defineConfig } from 'eslint/config';
import { createProjectGraphAsync } from 'nx/src/devkit-exports.js';
import ts from 'typescript-eslint';

/** A library may import those in the rows below its own. */
const layers = [
  ['testing'],
  ['runtime'],
  ['sql', 'explain', 'migration'],
  ['connectors', 'nats', 'embedded'],
  ['journal'],
  ['executor'],
  ['actors'],
  ['graph'],
  ['policy'],
  ['history', 'engine'],
  ['failures'],
  ['values'],
  ['base'],
];

const tagsOf = (rows) => rows.flat().map((name) => `lib:${name}`);
const natsClient = ['nats', 'nats/*'];

const depConstraints = [
  { sourceTag: 'service', onlyDependOnLibsWithTags: [...tagsOf(layers), 'gateway'], bannedExternalImports: natsClient },
  { sourceTag: 'gateway', onlyDependOnLibsWithTags: tagsOf(layers), bannedExternalImports: natsClient },
  ...layers.flatMap((row, depth) =>
    row.map((name) => ({
      sourceTag: `lib:${name}`,
      onlyDependOnLibsWithTags: [`lib:${name}`, ...tagsOf(layers.slice(depth + 1))],
      bannedExternalImports: name === 'nats' ? [] : natsClient,
    })),
  ),
];

// The boundary rule reads Nx's cached graph, and passes everything if there is none.
await createProjectGraphAsync();

const tests = ['**/*.test.ts', '**/*.test-d.ts', 'test/**'];

export default defineConfig(
  { ignores: ['dist', '.cache', '.nx', '**/.spillway'] },
  js.configs.recommended,
  ts.configs.strict,
  {
    files: ['**/*.{js,mjs}'],
    languageOptions: { globals: { console: 'readonly', process: 'readonly', URL: 'readonly' } },
  },
  {
    files: ['**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { project: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-unused-vars': [
        'error',
        { argsIgnorePattern: '^_', varsIgnorePattern: '^_', ignoreRestSiblings: true },
      ],
    },
  },
  {
    files: ['**/*.{ts,tsx}'],
    ignores: tests,
    extends: [ts.configs.strictTypeCheckedOnly],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
      '@typescript-eslint/no-unnecessary-condition': ['error', { allowConstantLoopConditions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
    },
  },
  { files: ['*.ts'], languageOptions: { parserOptions: { project: 'scripts/tsconfig.json' } } },
  {
    files: ['services/dashboard/**/*.{ts,tsx}'],
    extends: [reactHooks.configs['recommended-latest']],
  },
  {
    files: ['{libs,services}/**/*.{ts,tsx}'],
    plugins: { '@nx': nx },
    rules: { '@nx/enforce-module-boundaries': ['error', { depConstraints }] },
  },
);
