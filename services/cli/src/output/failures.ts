import { Registry, suggest } from '@spillway/graph';
import { fatalKinds, isFailureKind, ordinaryKinds } from '@spillway/base';
import { lastName } from '@spillway/history';
import { UsageError, type Fault, type Pipeline } from 'spillway';

/** Reads each `PATH[:KIND]` of `--fail`. A node's name may have colons too, so the pipelines settle what is meant. */
export function failuresIn(given: readonly string[], pipelines: readonly Pipeline[]): Fault[] {
  if (given.length === 0) return [];
  const graphs = new Registry(pipelines).all;
  const names = new Set(graphs.flatMap(({ name, nodes }) => [name, ...[...nodes.values()].map((node) => node.name)]));
  const endsInName = (path: string): boolean => names.has(lastName(path)) || /\/(\d+|\*)$/.test(path);
  return given.map((text) => {
    const [, path = '', kind] = /^(.+):([^:/]*)$/s.exec(text) ?? [];
    if (kind === undefined || endsInName(text)) return { path: text, fail: 'network' };
    if (isFailureKind(kind)) return { path, fail: kind };
    if (!endsInName(path)) return { path: text, fail: 'network' };
    const advice = suggest(kind, [...ordinaryKinds, ...fatalKinds]);
    throw new UsageError(`--fail ${text}: there is no kind of failure '${kind}'. ${advice}`);
  });
}
