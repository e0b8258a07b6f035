import { Option, type Command } from 'commander';
import { letterId, notEmpty, repeated } from '../../arguments.ts';
import type { Lazily } from '../../lazy-actions.ts';
import {
  addReadingOptions,
  allowDegradedOption,
  moduleOption,
  outputOption,
  paramOption,
  withLetterFilters,
  withLetterSelection,
  withPaging,
} from '../../options.ts';

export function addLetterCommands(program: Command, lazily: Lazily): void {
  const dlq = program.command('dlq').description('list, show, export, discard and replay dead letters');

  withPaging(withLetterFilters(dlq.command('list')), { letters: true })
    .description('count the open letters by cause')
    .option('--letters', 'list single letters instead, as --limit and --cursor do')
    .addOption(new Option('--set-aside', 'list the queue messages that no worker could read').conflicts('letters'))
    .action(lazily(async () => (await import('./list.ts')).list));

  dlq
    .command('show')
    .description("print a letter's input and failures")
    .argument('<id>', "the letter's id", letterId)
    .action(lazily(async () => (await import('./show.ts')).show));

  withLetterFilters(dlq.command('export'))
    .description('print the open letters as JSON Lines, or write them for a spreadsheet')
    .option('-o, --output <file>', 'write a .csv or .tsv file, to edit for "dlq replay --edits"', notEmpty)
    .action(lazily(async () => (await import('./export.ts')).exportLetters));

  withLetterSelection(dlq.command('discard'))
    .description('close letters without running them')
    .action(lazily(async () => (await import('./discard.ts')).discard));

  const replay = withLetterSelection(dlq.command('replay'))
    .description('run the work of letters again, and then what depends on it')
    .addOption(moduleOption('replay in this process'))
    .option('-i, --input <path>', "replace one letter's input; - is JSON on stdin", repeated)
    .addOption(
      new Option('--edits <file>', 'replay the letters in a file from "dlq export -o", as edited there')
        .argParser(notEmpty)
        .conflicts(['input', 'all', 'pipeline', 'since', 'status', 'path', 'kind', 'code', 'header', 'nullValues']),
    )
    .addOption(
      new Option(
        '--ambiguous <choice>',
        'for cells that a spreadsheet may have rewritten: keep the original, or take the cell',
      ).choices(['keep', 'take']),
    )
    .addOption(paramOption())
    .option('--rerun-steps', 'also repeat steps that had succeeded, if their input changes')
    .option('--fresh-keys', 'give the handlers new idempotency keys')
    .option('--worker-version <label>', 'replay on a worker that has this label', notEmpty)
    .addOption(new Option('--dry-run', 'list what would run, and run nothing').conflicts('output'))
    .addOption(outputOption())
    .addOption(allowDegradedOption())
    .action(lazily(async () => (await import('./replay.ts')).replay));
  addReadingOptions(replay);
}
