import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ESLint } from 'eslint';
import ts from 'typescript-eslint';
import { expect, it } from 'vitest';

const root = join(import.meta.dirname, '../..');
const rule = '@nx/enforce-module-boundaries';
const eslint = new ESLint({
  cwd: root,
  overrideConfig: ts.configs.disableTypeChecked,
  ruleFilter: ({ ruleId }) => ruleId === rule,
});

async function complaints(project: string, code: string) {
  const [result] = await eslint.lintText(code, { filePath: `${project}/src/sample.ts` });
  return result?.messages.map(({ ruleId }) => ruleId);
}

it.each([
  ['libs/history', "import '@spillway/policy';"],
  ['libs/graph', "import '@spillway/embedded';"],
  ['libs/embedded', "import 'spillway';"],
  ['libs/embedded', "import '@spillway/nats';"],
  ['libs/graph', "import '../../engine/src/engine.ts';"],
  ['libs/runtime', "import 'nats';"],
  ['libs/sql', "import 'spillway';"],
  ['libs/connectors', "import 'spillway/sql';"],
  ['libs/embedded', "await import('nats');"],
  ['services/cli', "import 'nats';"],
  ['libs/runtime', "import '@spillway/gateway';"],
])('%s may not %s', async (project, code) => {
  expect(await complaints(project, code)).toEqual([rule]);
});

it.each([
  ['libs/graph', "import '@spillway/policy';"],
  ['libs/nats', "import 'nats';"],
  ['services/cli', "import 'spillway';"],
])('%s may %s', async (project, code) => {
  expect(await complaints(project, code)).toEqual([]);
});

const projects = ['libs', 'services'].flatMap((parent) =>
  readdirSync(join(root, parent), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => `${parent}/${name}`),
);

it.each(projects)('%s is a project, so that it is linted, type-checked and tested', (project) => {
  const { targets } = JSON.parse(readFileSync(join(root, project, 'project.json'), 'utf8')) as { targets: object };

  expect(Object.keys(targets)).toEqual(['lint', 'typecheck', 'test']);
  expect(existsSync(join(root, project, 'tsconfig.json'))).toBe(true);
});
