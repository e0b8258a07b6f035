import { createRequire } from 'node:module';
import { UsageError } from '@spillway/base';
import { Command, CommanderError, Option } from 'commander';
import { laterMoment, notEmpty, positiveInteger, repeated, runId, slowness, wholeNumber } from './arguments.ts';
import { addCacheCommands } from './commands/cache/commands.ts';
import { addLetterCommands } from './commands/dlq/commands.ts';
import { lazyActions } from './lazy-actions.ts';
import { exitStatus } from './output/exit-status.ts';
import {
  addGlobalOptions,
  addListeningOptions,
  addReadingOptions,
  addWorkerOptions,
  allowDegradedOption,
  kindOption,
  moduleOption,
  outputOption,
  paramOption,
  statusOption,
  withPaging,
  withRunFilters,
} from './options.ts';
import { withFlagForEachInput } from './input/expanded-pattern.ts';
import { plainLines } from './terminal/text.ts';

const manifest = createRequire(import.meta.url)('spillway/package.json') as { version: string };

const curlExample = 'curl -H "Authorization: Bearer $(spillway token)" http://127.0.0.1:7745/api/v1/runs';

const epilogue = `
Examples:
  spillway init
  spillway run pipeline.ts --input films.csv --output ranked.parquet
  spillway explain pipeline.ts
  spillway serve pipeline.ts

When results are degraded:
  spillway losses                   which nodes lose work, in any run
  spillway dlq list                 each cause, with an input that failed
  spillway runs --status degraded
  spillway inspect RUN
  spillway dlq replay --run RUN --module pipeline.ts

Exit status: 0 succeeded, 1 failed, 2 wrong usage or definition, 3 degraded, 130 Ctrl-C, 143 SIGTERM.`;

/** Carries out a command line and resolves with its exit status. */
export async function runProgram(argv: readonly string[]): Promise<number> {
  // Commander would print the version in place of carrying out the command, and exit with 0.
  if (argv.length > 3 && argv.includes('--version')) {
    throw new UsageError("--version goes alone. For the label of a worker's code, use --worker-version.");
  }
  let status: number = exitStatus.succeeded;
  try {
    await createProgram((ended) => (status = ended)).parseAsync(withFlagForEachInput(argv));
    return status;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? exitStatus.succeeded : exitStatus.usage;
  }
}

/** Every command and option. A command's code is loaded only when it is used, and tells `onEnd` its exit status. */
export function createProgram(onEnd: (status: number) => void): Command {
  const lazily = lazyActions(onEnd);
  const program = new Command('spillway')
    .description('Runs data pipelines that keep going when parts of them fail.')
    .version(manifest.version)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(plainLines(text)) })
    .exitOverride()
    .addHelpText('after', epilogue);
  addGlobalOptions(program);

  program
    .command('init')
    .description('write a starter pipeline and its test')
    .argument('[folder]', 'where to write them', notEmpty, '.')
    .action(lazily(async () => (await import('./commands/init.ts')).init));

  const run = program
    .command('run')
    .description('run a pipeline and print its result')
    .argument('<module>', 'a .ts, .mjs, .js or .sql file that exports pipelines')
    .argument('[pipeline]', 'which one, if it exports several')
    .option(
      '-i, --input <path>',
      'a file of rows, a folder or a pattern; - is JSON on stdin; may be repeated',
      repeated,
    )
    .addOption(outputOption())
    .addOption(paramOption())
    .option('--limit <n>', 'take only the first rows of the input, for a trial', positiveInteger)
    .addOption(
      new Option('--resume', 'go on with this job where it stopped, though its code has changed').conflicts('wait'),
    )
    .addOption(
      new Option('--fresh', 'give up the unfinished run of this job, and start again').conflicts(['resume', 'wait']),
    )
    .option('--key <key>', 'the same key gives the same run, instead of a new one', notEmpty)
    .option('--deadline-ms <ms>', 'fail the run if it takes longer', positiveInteger)
    .addOption(allowDegradedOption())
    .option('--start-at <when>', 'start at a date and time, or after a while (30s, 15m, 2h, 7d)', laterMoment)
    .addOption(new Option('--delay-ms <ms>', 'start this long from now').argParser(wholeNumber).conflicts('startAt'))
    .addOption(new Option('--no-wait', "store the run for a worker, and print the run's id").conflicts('output'))
    .action(lazily(async () => (await import('./commands/run.ts')).run));
  run
    .optionsGroup('To rehearse trouble, in this run alone; each may be repeated:')
    .option('--fail <path[:kind]>', 'fail the handlers at or under a path (default kind: network)', repeated)
    .option('--slow <path:ms>', 'make them take this much longer', slowness);
  addReadingOptions(run);

  program
    .command('explain')
    .description('say what happens if each node fails or times out, and run nothing')
    .argument('<module>', 'a .ts, .mjs, .js or .sql file that exports pipelines')
    .argument('[pipeline]', 'which one, if it exports several')
    .addOption(paramOption())
    .option('--deadline-ms <ms>', 'suppose that the run has this deadline', positiveInteger)
    .addOption(kindOption('the kind of failure to suppose (default: network)'))
    .addOption(new Option('--format <format>', 'how to print it (default: text)').choices(['text', 'json', 'mermaid']))
    .action(lazily(async () => (await import('./commands/explain.ts')).explain));

  const worker = program
    .command('worker')
    .description('run the pipelines of these modules for whoever submits them')
    .argument('<modules...>', '.ts, .mjs, .js or .sql files that export pipelines')
    .option('--processes <n>', 'start this many worker processes, and restart those that die', positiveInteger)
    .action(lazily(async () => (await import('./commands/worker.ts')).worker));
  addWorkerOptions(worker);
  addListeningOptions(worker.optionsGroup('To serve /healthz, /readyz and /metrics:'));

  const serve = program
    .command('serve')
    .description('serve the HTTP API and the dashboard')
    .argument('[modules...]', 'also be a worker for the pipelines of these files')
    .action(lazily(async () => (await import('./commands/serve.ts')).serve));
  addListeningOptions(serve, 7745)
    .option('--max-body-bytes <n>', 'the largest request body (default: 8388608)', positiveInteger)
    .option('--max-requests <n>', 'requests in flight for runs, and as many others (default: 1024)', positiveInteger)
    .option('--max-streams <n>', 'open event streams (default: 128)', positiveInteger)
    .option('--allow-rehearsal', 'let callers make their own runs fail or slow down, with faults');
  addWorkerOptions(serve.optionsGroup('As a worker:'));

  program
    .command('token')
    .description('print the token that your servers ask for')
    .addHelpText('after', `\nExample:\n  ${curlExample}`)
    .action(lazily(async () => (await import('./commands/token.ts')).token));

  withPaging(withRunFilters(program.command('runs')))
    .description('list runs, the latest first')
    .addOption(statusOption())
    .action(lazily(async () => (await import('./commands/runs.ts')).runs));

  program
    .command('workers')
    .description('list the workers that are up')
    .action(lazily(async () => (await import('./commands/workers.ts')).workers));

  withRunFilters(program.command('losses'))
    .description('total what runs went on without, by default in the last day')
    .action(lazily(async () => (await import('./commands/losses.ts')).losses));

  program
    .command('inspect')
    .description("draw a run's actors, with their states and failures")
    .argument('<run>', "the run's id", runId)
    .option('-w, --watch', 'redraw until the run ends')
    .option('--all', 'show every partition, chunk and round instead of counts')
    .action(lazily(async () => (await import('./commands/inspect.ts')).inspect));

  program
    .command('result')
    .description('wait for a run and print its result')
    .argument('<run>', "the run's id", runId)
    .addOption(moduleOption('resume the run in this process'))
    .addOption(outputOption())
    .addOption(allowDegradedOption())
    .addOption(new Option('--partial', 'give the rows that are done so far, and do not wait').conflicts('module'))
    .action(lazily(async () => (await import('./commands/result.ts')).result));

  program
    .command('pause')
    .description("let a run's calls finish, and start no more until it is resumed")
    .argument('<run>', "the run's id", runId)
    .action(lazily(async () => (await import('./commands/pause.ts')).pause));

  program
    .command('resume')
    .description('go on with a paused, cancelled or failed run, and print its result')
    .argument('<run>', "the run's id", runId)
    .addOption(moduleOption('do the work in this process'))
    .addOption(outputOption())
    .addOption(allowDegradedOption())
    .addOption(new Option('--no-wait', 'leave it to a worker').conflicts(['output', 'module']))
    .action(lazily(async () => (await import('./commands/resume.ts')).resume));

  program
    .command('cancel')
    .description('stop a run, wherever it is running')
    .argument('<run>', "the run's id", runId)
    .action(lazily(async () => (await import('./commands/cancel.ts')).cancel));

  program
    .command('remove-damaged')
    .description('remove a run whose journal is damaged, with the others in that journal')
    .argument('<run>', "the run's id", runId)
    .action(lazily(async () => (await import('./commands/remove-damaged.ts')).removeDamaged));

  addLetterCommands(program, lazily);
  addCacheCommands(program, lazily);

  return program;
}
