import { lstatSync, mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { UsageError } from '@spillway/base';
import { commandLine, type GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { starter } from '../starter.ts';
import { printJson } from '../terminal/json.ts';
import { note } from '../terminal/streams.ts';
import { quoted } from '../terminal/text.ts';

export async function init(folder: string, options: GlobalOptions): Promise<number> {
  const files = writeStarter(folder);
  if (options.json) await printJson({ files });
  else note(`Wrote ${files.join(' and ')}.\n\n${nextSteps(folder, options)}`);
  return exitStatus.succeeded;
}

/** Writes neither file if one is there, since the test fits only its own pipeline. */
function writeStarter(folder: string): string[] {
  const files = Object.entries(starter).map(([name, text]) => ({ path: join(folder, name), text }));
  try {
    mkdirSync(folder, { recursive: true });
    const taken = files.find(({ path }) => lstatSync(path, { throwIfNoEntry: false }));
    if (taken) throw new Error(`${taken.path} is already there`);
    for (const { path, text } of files) writeFileSync(path, text, { flag: 'wx' });
  } catch (error) {
    const fix = `Name another folder: ${commandLine(['init', 'FOLDER'], {})}`;
    throw new UsageError(`The starter was not written: ${(error as Error).message}. ${fix}`, { cause: error });
  }
  return files.map(({ path }) => path);
}

function nextSteps(folder: string, options: GlobalOptions): string {
  const module = join(folder, 'pipeline.ts');
  const spillway = (...words: string[]): string => commandLine(words, options);
  const steps = {
    'Run it, and test it': [spillway('run', module), `node --test ${quoted(join(folder, 'pipeline.test.mjs'))}`],
    'Make a node fail, see what was lost, and heal the run': [
      spillway('run', module, '--fail', 'convert'),
      spillway('dlq', 'list'),
      spillway('dlq', 'replay', '--all', '--module', module),
    ],
    'Open the dashboard': [spillway('serve', module)],
  };
  const lines = Object.entries(steps).map(([purpose, commands]) => [`${purpose}:`, ...commands].join('\n  '));
  if (!canImportSpillway(module)) lines.unshift('They import spillway, so first install it in that folder with npm.');
  return lines.join('\n');
}

/** It cannot if this command was installed globally, or is run from a checkout. */
function canImportSpillway(module: string): boolean {
  try {
    createRequire(resolve(module)).resolve('spillway');
    return true;
  } catch {
    return false;
  }
}
