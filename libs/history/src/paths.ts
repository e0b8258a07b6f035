/** `a/b/c` gives `a`, `a/b` and `a/b/c`. */
export function pathsDownTo(path: string): string[] {
  const paths: string[] = [];
  for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1)) paths.push(path.slice(0, end));
  return [...paths, path];
}

export function parentPath(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}

export function lastName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function isInside(path: string, ancestor: string): boolean {
  return path === ancestor || path.startsWith(`${ancestor}/`);
}

/** The path with the numbers of parts, chunks and rounds replaced by `*`. */
export function pathPattern(path: string): string {
  return path.replace(/\/\d+(?=\/|$)/g, '/*');
}

export function runIdOf(batch: string, run: number): string {
  return `${batch}-${run}`;
}

export function letterIdOf(runId: string, number: number): string {
  return `${runId}.${number}`;
}

export interface RunAddress {
  readonly batch: string;
  readonly run: number;
}

export function parseRunId(id: string): RunAddress | undefined {
  const [, batch, run] = /^([0-9a-z]{1,64})-(0|[1-9]\d{0,8})$/.exec(id) ?? [];
  return batch ? { batch, run: Number(run) } : undefined;
}

export function parseLetterId(id: string): { runId: string; number: number } | undefined {
  const [, runId, number] = /^(.+)\.([1-9]\d{0,9})$/.exec(id) ?? [];
  return runId && parseRunId(runId) ? { runId, number: Number(number) } : undefined;
}
