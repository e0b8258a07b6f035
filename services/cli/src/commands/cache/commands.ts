import type { Command } from 'commander';
import { notEmpty } from '../../arguments.ts';
import type { Lazily } from '../../lazy-actions.ts';

export function addCacheCommands(program: Command, lazily: Lazily): void {
  const cache = program.command('cache').description('count or remove the results that nodes have cached');

  withFilters(cache.command('stats'))
    .description('count the entries and bytes of each node')
    .action(lazily(async () => (await import('./actions.ts')).stats));

  withFilters(cache.command('clear'))
    .description('remove entries, by default all, so that their rows are called again')
    .action(lazily(async () => (await import('./actions.ts')).clear));
}

function withFilters(command: Command): Command {
  return command
    .option('--pipeline <name>', 'only of this pipeline', notEmpty)
    .option('--path <path>', 'only of this node and those under it', notEmpty);
}
