import { existsSync } from 'node:fs';
import { parse } from 'node:path';
import { suggest } from '@spillway/graph';
import { UsageError, type Pipeline } from 'spillway';

/** The one that is named, or else the only one, or else the one that a SQL file gives its own name to. */
export function choosePipeline(pipelines: readonly Pipeline[], name: string | undefined, module: string): Pipeline {
  const names = pipelines.map((pipeline) => pipeline.name);
  const wanted = name ?? (names.length === 1 ? names[0] : namesakeOf(module, names));
  if (wanted === undefined) throw new UsageError(`${module} exports several pipelines. Name one: ${names.join(', ')}.`);
  const chosen = pipelines[names.indexOf(wanted)];
  if (chosen) return chosen;
  const advice = existsSync(wanted) ? ' To read that file, put --input before it.' : '';
  throw new UsageError(`${module} has no pipeline '${wanted}'. ${suggest(wanted, names)}${advice}`);
}

/** A script is named after its file, with ` script` added if a function has that name. */
function namesakeOf(module: string, names: readonly string[]): string | undefined {
  const { name: file, ext } = parse(module.toLowerCase());
  const named = (wanted: string): string | undefined => names.find((name) => name.toLowerCase() === wanted);
  return ext === '.sql' ? (named(`${file} script`) ?? named(file)) : undefined;
}
