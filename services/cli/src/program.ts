import { createRequire } from 'node:module';
import { fatalKinds, ordinaryKinds } from '@spillway/protocol';
import { Command, CommanderError, Option } from 'commander';
import { moment, notEmpty, param, port, positiveInteger, repeated } from './arguments.ts';
import { exitStatus } from './exit-status.ts';
import { plainLines } from './terminal/text.ts';

/** Takes a command's arguments in order, then its options, and resolves with the exit status. */
type Action = (...args: never[]) => Promise<number>;

const manifest = createRequire(import.meta.url)('spillway/package.json') as { version: string };

const epilogue = `
Examples:
  spillway run pipeline.ts --input films.csv --output ranked.parquet
  spillway serve pipeline.ts

When results are degraded:
  spillway losses                   which nodes lose work, in any run
  spillway dlq list                 each cause, with an input that failed
  spillway runs --status degraded
  spillway inspect RUN
  spillway dlq replay --run RUN --module pipeline.ts

Exit status: 0 succeeded, 1 failed, 2 wrong usage or definition, 3 degraded, 130 interrupted.`;

/** Carries out a command line and resolves with its exit status. Each command's code is loaded only when it is used. */
export async function runProgram(argv: readonly string[]): Promise<number> {
  let status: number = exitStatus.succeeded;
  const lazily = (load: () => Promise<Action>) =>
    async function (this: Command): Promise<void> {
      const action = (await load()) as (...args: unknown[]) => Promise<number>;
      status = await action(...(this.processedArgs as unknown[]), this.optsWithGlobals());
    };

  const program = new Command('spillway')
    .description('Runs data pipelines that keep going when parts of them fail.')
    .version(manifest.version)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(plainLines(text)) })
    .exitOverride()
    .addHelpText('after', epilogue);
  addGlobalOptions(program);

  const run = program
    .command('run')
    .description('run a pipeline and print its result')
    .argument('<module>', 'a .ts, .mjs or .js file that exports pipelines')
    .argument('[pipeline]', 'which one, if it exports several')
    .option('-i, --input <file>', 'CSV, TSV, JSON, JSON Lines or Parquet; - is JSON on stdin', notEmpty)
    .addOption(outputOption())
    .addOption(paramOption())
    .option('--key <key>', 'the same key gives the same run, instead of a new one', notEmpty)
    .option('--deadline-ms <ms>', 'fail the run if it takes longer', positiveInteger)
    .addOption(allowDegradedOption())
    .action(lazily(async () => (await import('./commands/run.ts')).run));
  addReadingOptions(run);

  const worker = program
    .command('worker')
    .description('run the pipelines of these modules for whoever submits them')
    .argument('<modules...>', '.ts, .mjs or .js files that export pipelines')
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
    .option('--max-streams <n>', 'open event streams (default: 128)', positiveInteger);
  addWorkerOptions(serve.optionsGroup('As a worker:'));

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
    .argument('<run>', "the run's id")
    .option('-w, --watch', 'redraw until the run ends')
    .option('--all', 'show every partition, chunk and round instead of counts')
    .action(lazily(async () => (await import('./commands/inspect.ts')).inspect));

  program
    .command('result')
    .description('wait for a run and print its result')
    .argument('<run>', "the run's id")
    .addOption(moduleOption('resume the run in this process'))
    .addOption(outputOption())
    .addOption(allowDegradedOption())
    .action(lazily(async () => (await import('./commands/result.ts')).result));

  program
    .command('cancel')
    .description('stop a run, wherever it is running')
    .argument('<run>', "the run's id")
    .action(lazily(async () => (await import('./commands/cancel.ts')).cancel));

  const dlq = program.command('dlq').description('list, show, export, discard and replay dead letters');

  withPaging(withLetterFilters(dlq.command('list')))
    .description('count the open letters by cause')
    .option('--letters', 'list single letters instead')
    .addOption(new Option('--set-aside', 'list the queue messages that no worker could read').conflicts('letters'))
    .action(lazily(async () => (await import('./commands/dlq-list.ts')).list));

  dlq
    .command('show')
    .description("print a letter's input and failures")
    .argument('<id>', "the letter's id")
    .action(lazily(async () => (await import('./commands/dlq-show.ts')).show));

  withLetterFilters(dlq.command('export'))
    .description('print the open letters as JSON Lines')
    .action(lazily(async () => (await import('./commands/dlq-export.ts')).exportLetters));

  withLetterSelection(dlq.command('discard'))
    .description('close letters without running them')
    .action(lazily(async () => (await import('./commands/dlq-discard.ts')).discard));

  withLetterSelection(dlq.command('replay'))
    .description('run the work of letters again, and then what depends on it')
    .addOption(moduleOption('replay in this process'))
    .option('-i, --input <file>', "replace one letter's input; - is JSON on stdin", notEmpty)
    .addOption(paramOption())
    .option('--rerun-steps', 'also repeat steps that had succeeded, if their input changes')
    .option('--fresh-keys', 'give the handlers new idempotency keys')
    .option('--worker-version <label>', 'replay on a worker that has this label', notEmpty)
    .addOption(new Option('--dry-run', 'list what would run, and run nothing').conflicts('output'))
    .addOption(outputOption())
    .addOption(allowDegradedOption())
    .action(lazily(async () => (await import('./commands/dlq-replay.ts')).replay));

  try {
    await program.parseAsync(argv);
    return status;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? exitStatus.succeeded : exitStatus.usage;
  }
}

function addGlobalOptions(program: Command): void {
  const setting = (flags: string, description: string, variable: string): Command =>
    program.addOption(new Option(flags, description).env(variable));
  setting('--dir <path>', "the embedded engine's store (default: .spillway)", 'SPILLWAY_DIR');
  setting('--nats <url>', 'use a NATS cluster instead', 'SPILLWAY_NATS');
  setting('--namespace <name>', 'keeps apart deployments that share a store', 'SPILLWAY_NAMESPACE');
  setting('--creds <file>', 'NATS credentials', 'SPILLWAY_CREDS');
  setting('--nkey <file>', 'a NATS NKey seed', 'SPILLWAY_NKEY');
  setting('--tls-ca <file>', "the authority of the server's certificate", 'SPILLWAY_TLS_CA');
  setting('--tls-cert <file>', 'a client certificate', 'SPILLWAY_TLS_CERT');
  setting('--tls-key <file>', "that certificate's key", 'SPILLWAY_TLS_KEY');
  program
    .option('--json', 'print JSON')
    .option('--no-escape-formulas', 'in CSV and TSV, neither add nor remove the apostrophe before =, +, - and @')
    .option('--verbose', 'print every log line, debug lines too')
    .addOption(new Option('--supervised').hideHelp());
}

function addWorkerOptions(command: Command): void {
  command
    .option('--concurrency <n>', 'steps, partitions and chunks at once, per process (default: 512)', positiveInteger)
    .option('--pool <name>', 'run only the nodes of this pool; may be repeated', repeated)
    .option('--worker-version <label>', 'a label for this code, which a replay can ask for', notEmpty)
    .option('--lease-ms <ms>', 'how long a silent worker keeps its runs (default: 20000)', positiveInteger)
    .option('--drain-ms <ms>', 'how long running handlers get after SIGTERM (default: 25000)', positiveInteger)
    .option('--retention-max-age-ms <ms>', 'how long ended runs are kept (default: 7 days)', positiveInteger)
    .option('--retention-max-runs <n>', 'how many ended runs are kept (default: 1000000)', positiveInteger)
    .option('--max-bytes <n>', "the store's capacity; new runs are refused at 80% of it", positiveInteger)
    .option('--replicas <n>', 'copies of each stream, on NATS (default: 3 on a cluster)', positiveInteger);
}

function addListeningOptions(command: Command, defaultPort?: number): Command {
  return command
    .option('--port <port>', 'the port to listen on; 0 takes any that is free', port, defaultPort)
    .option('--host <address>', 'the address to listen on; any but loopback needs a token', notEmpty, '127.0.0.1')
    .addOption(new Option('--token <token>', 'require it as "Authorization: Bearer TOKEN"').env('SPILLWAY_TOKEN'))
    .option('--allow-host <name>', 'a name by which callers reach this server; may be repeated', repeated);
}

function addReadingOptions(command: Command): void {
  command
    .optionsGroup('How to read the input:')
    .option('--columns <list>', 'columns and their types, such as zip:text,count:integer', notEmpty)
    .option('--format <format>', 'csv, tsv, json, jsonl or parquet (default: by its extension)', notEmpty)
    .option('--encoding <label>', 'such as windows-1252 (default: utf-8)', notEmpty)
    .option('--delimiter <text>', 'between cells (default: whichever the file uses)', notEmpty)
    .option('--header', 'trust the first row to be the header')
    .option('--no-header', 'there is none: take the names from --columns')
    .option('--no-quote', 'take quotes as ordinary characters')
    .option('--skip-lines <n>', 'the lines above the table', (text) => (text === '0' ? 0 : positiveInteger(text)))
    .option('--null-values <text>', 'a cell that means null; may be repeated', repeated)
    .option('--decimal <mark>', 'the decimal mark: . or ,', notEmpty)
    .option('--date-format <format>', 'for dates that are not ISO 8601, such as d/M/yyyy', notEmpty);
}

function withRunFilters(command: Command): Command {
  return command
    .option('--pipeline <name>', 'only of this pipeline', notEmpty)
    .option('--since <when>', 'only since an age (15m, 2h, 7d) or a date', moment);
}

function withLetterFilters(command: Command): Command {
  return withRunFilters(command)
    .option('--run <id>', 'only of this run', notEmpty)
    .addOption(statusOption())
    .option('--path <path>', 'only of this node and those under it', notEmpty)
    .addOption(new Option('--kind <kind>', 'only this kind of failure').choices([...ordinaryKinds, ...fatalKinds]))
    .option('--code <code>', 'only failures with this code', notEmpty);
}

function withLetterSelection(command: Command): Command {
  return withLetterFilters(command.argument('[ids...]', 'letters; or use filters, or --all')).option(
    '--all',
    'every open letter',
  );
}

function withPaging(command: Command): Command {
  return command
    .option('-n, --limit <n>', 'how many to list', positiveInteger, 50)
    .option('--cursor <cursor>', 'go on from an earlier page', notEmpty);
}

function statusOption(): Option {
  const statuses = ['pending', 'running', 'succeeded', 'degraded', 'failed', 'cancelled'];
  return new Option('--status <status>', 'only runs with this status').choices(statuses);
}

function moduleOption(purpose: string): Option {
  return new Option('-m, --module <module>', `load its pipelines and ${purpose}; may be repeated`).argParser(repeated);
}

function outputOption(): Option {
  const description = 'write the result to a .csv, .tsv, .json, .jsonl or .parquet file';
  return new Option('-o, --output <file>', description).argParser(notEmpty);
}

function paramOption(): Option {
  return new Option('-p, --param <name=value>', 'set a param of the run; may be repeated').argParser(param);
}

function allowDegradedOption(): Option {
  return new Option('--allow-degraded', 'exit with 0, not 3, if the run is degraded');
}
