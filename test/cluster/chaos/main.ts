import { parseArgs } from 'node:util';
import { withCleanup } from '../../support/cleanup.ts';
import { chaos } from './chaos.ts';

const { values } = parseArgs({
  options: { runs: { type: 'string', default: '100000' }, rounds: { type: 'string', default: '20' } },
});

await withCleanup(async (defer) => {
  const plan = { runs: Number(values.runs), rounds: Number(values.rounds), roundMs: 12_000, say: console.log };
  if (![plan.runs, plan.rounds].every((count) => Number.isInteger(count) && count > 0)) {
    console.error('Give --runs and --rounds whole numbers, 1 or more.');
    return 2;
  }
  const { problems, ...figures } = await chaos(plan, defer);
  console.log(figures);
  for (const problem of problems.slice(0, 30)) console.log(problem);
  console.log(problems.length > 0 ? `${problems.length} problems.` : 'No run was lost, wrong or committed twice.');
  return problems.length > 0 ? 1 : 0;
});
