import { fatalKinds, ordinaryKinds } from '@spillway/base';
import { Option, type Command, type OptionValues } from 'commander';
import { runStatuses } from '@spillway/history';
import {
  delimiter,
  letterIds,
  moment,
  notEmpty,
  param,
  port,
  positiveInteger,
  repeated,
  runId,
  wholeNumber,
} from './arguments.ts';

export function addGlobalOptions(program: Command): void {
  const setting = (flags: string, description: string, variable: string): Command =>
    program.addOption(new Option(flags, description).env(variable));
  setting('--dir <path>', "the embedded engine's store (default: .spillway)", 'SPILLWAY_DIR');
  setting('--nats <url>', 'use a NATS cluster instead', 'SPILLWAY_NATS');
  setting('--jetstream-domain <name>', 'the JetStream domain, from a NATS leaf node', 'SPILLWAY_JETSTREAM_DOMAIN');
  setting('--namespace <name>', 'keeps apart deployments that share a store', 'SPILLWAY_NAMESPACE');
  setting('--creds <file>', 'NATS credentials', 'SPILLWAY_CREDS');
  setting('--nkey <file>', 'a NATS NKey seed', 'SPILLWAY_NKEY');
  setting('--tls-ca <file>', "the authority of the server's certificate", 'SPILLWAY_TLS_CA');
  setting('--tls-cert <file>', 'a client certificate', 'SPILLWAY_TLS_CERT');
  setting('--tls-key <file>', "that certificate's key", 'SPILLWAY_TLS_KEY');
  program
    .option('--no-sync', 'embedded: do not wait for the disk; a power cut can then lose the latest writes')
    .option('--json', 'print JSON')
    .option('--no-escape-formulas', 'in CSV and TSV, neither add nor remove the apostrophe before =, +, - and @')
    .option('--verbose', 'print every log line, debug lines too')
    .addOption(new Option('--supervised').hideHelp());
}

export function addWorkerOptions(command: Command): void {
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

export function addListeningOptions(command: Command, defaultPort?: number): Command {
  return command
    .option('--port <port>', 'the port to listen on; 0 takes any that is free', port, defaultPort)
    .option('--host <address>', 'the address to listen on', notEmpty, '127.0.0.1')
    .addOption(new Option('--token <token>', 'require this one, not that of "spillway token"').env('SPILLWAY_TOKEN'))
    .option('--no-token', 'let every user of this machine in; only on a loopback address')
    .option('--allow-host <name>', 'a name by which callers reach this server; may be repeated', repeated);
}

export function addReadingOptions(command: Command): void {
  command
    .optionsGroup('How to read the input:')
    .option('--columns <list>', 'columns and their types, such as zip:text,count:integer', notEmpty)
    .option('--format <format>', 'csv, tsv, json, jsonl or parquet (default: by its extension)', notEmpty)
    .option('--encoding <label>', 'such as windows-1252 (default: utf-8)', notEmpty)
    .option('--delimiter <text>', 'between cells; \\t is a tab (default: whichever the file uses)', delimiter)
    .option('--header', 'trust the first row to be the header')
    .option('--no-header', 'there is none: take the names from --columns')
    .option('--no-quote', 'take quotes as ordinary characters')
    .option('--skip-lines <n>', 'the lines above the table', wholeNumber)
    .option('--null-values <text>', 'a cell that means null; may be repeated', repeated)
    .option('--decimal <mark>', 'the decimal mark: . or ,', notEmpty)
    .option('--date-format <format>', 'for dates that are not ISO 8601, such as d/M/yyyy', notEmpty);
}

export function withRunFilters(command: Command): Command {
  return command
    .option('--pipeline <name>', 'only of this pipeline', notEmpty)
    .option('--since <when>', 'only since an age (15m, 2h, 7d) or a date', moment);
}

export function withLetterFilters(command: Command): Command {
  return withRunFilters(command)
    .option('--run <id>', 'only of this run', runId)
    .addOption(statusOption())
    .option('--path <path>', 'only of this node and those under it', notEmpty)
    .addOption(kindOption('only this kind of failure'))
    .option('--code <code>', 'only failures with this code', notEmpty);
}

export function withLetterSelection(command: Command): Command {
  return withLetterFilters(command.argument('[ids...]', 'letters; or use filters, or --all', letterIds)).option(
    '--all',
    'every open letter',
  );
}

/** `implied` is what either option turns on. */
export function withPaging(command: Command, implied: OptionValues = {}): Command {
  return command
    .addOption(
      new Option('-n, --limit <n>', 'how many to list').argParser(positiveInteger).default(50).implies(implied),
    )
    .addOption(new Option('--cursor <cursor>', 'go on from an earlier page').argParser(notEmpty).implies(implied));
}

export function statusOption(): Option {
  return new Option('--status <status>', 'only runs with this status').choices(runStatuses);
}

export function kindOption(description: string): Option {
  return new Option('--kind <kind>', description).choices([...ordinaryKinds, ...fatalKinds]);
}

export function moduleOption(purpose: string): Option {
  return new Option('-m, --module <module>', `load its pipelines and ${purpose}; may be repeated`).argParser(repeated);
}

export function outputOption(): Option {
  const description = 'write the result to a .csv, .tsv, .json, .jsonl or .parquet file';
  return new Option('-o, --output <file>', description).argParser(notEmpty);
}

export function paramOption(): Option {
  return new Option('-p, --param <name=value>', 'set a param of the run; may be repeated').argParser(param);
}

export function allowDegradedOption(): Option {
  return new Option('--allow-degraded', 'exit with 0, not 3, if the run is degraded');
}
