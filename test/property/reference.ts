/** The rules of the failure model as a sequential interpreter: no actors, no journal, no time. */
import { added, hits, mapped, matchesOf, merged, numberOf, rowsFor, stepped, sumOf, unpack } from './behaviour.ts';
import { losesBatches, nodeOf, outputsOf, type BodySpec, type NodeSpec, type Row } from './graph-spec.ts';

/** An object, since two letters can have the same path. */
interface Letter {
  readonly path: string;
}

export interface Loss {
  readonly path: string;
  readonly kind: string;
  readonly count: number;
  readonly letters: readonly Letter[];
  /** Rows that no capture has put in its errors yet. */
  readonly caught?: number;
}

interface Done {
  /** Undefined if it was skipped. */
  readonly value: unknown;
  /** A capture's errors, or a loop's rows. */
  readonly port?: unknown;
  readonly losses: readonly Loss[];
}

interface Failed {
  readonly at: string;
  /** `exit` comes from a capture with `exitOnError`. */
  readonly severity: 'ordinary' | 'raised' | 'fatal' | 'exit';
  readonly letters: readonly Letter[];
  readonly losses: readonly Loss[];
}

/** A node that failed, or was cancelled for one that did. */
interface Gone {
  readonly cause: Failed;
  readonly isAbsorbed: boolean;
  readonly losses: readonly Loss[];
}

type Settled = Map<string, { readonly node?: NodeSpec; readonly outcome: Done | Gone }>;

interface Place {
  readonly path: string;
  /** The nearest thing that would take an ordinary failure. */
  readonly taker?: 'capture' | 'other';
  /** What the nearest capture does with a raise. */
  readonly catchesRaise?: boolean;
}

export interface Expected {
  readonly status: 'succeeded' | 'degraded' | 'failed';
  readonly value?: unknown;
  readonly losses?: readonly Loss[];
  readonly failedAt?: string;
  /** Undefined where a failure stops everything at once, so that the others may or may not have happened. */
  readonly letters: readonly string[] | undefined;
}

const policyLosses = { ignore: 'ignored', log: 'logged', deadLetter: 'deadLetter' };
const skipped: Done = { value: undefined, losses: [] };

/** Every outcome that the rules allow: one for each way in which the races that they leave open can go. */
export function* allowedOutcomes(graph: BodySpec, input: Row[], stage = 0): Generator<Expected> {
  for (const plans: number[][] = [[]]; plans.length > 0;) {
    const plan = plans.shift() as number[];
    const taken: number[] = [];
    const choose = (count: number): number => {
      if (count < 2) return 0;
      if (taken.length >= plan.length) for (let other = 1; other < count; other++) plans.push([...taken, other]);
      taken.push(plan[taken.length] ?? 0);
      return taken.at(-1) as number;
    };
    yield new Interpreter(stage, choose).run(graph, input);
  }
}

class Interpreter {
  private hasStoppedShort = false;

  constructor(
    private readonly stage: number,
    private readonly choose: (count: number) => number,
  ) {}

  run(graph: BodySpec, input: Row[]): Expected {
    const end = this.body(graph, new Map(), { path: 'p' }, input);
    const open = new Set([...('at' in end ? end.letters : []), ...end.losses.flatMap((loss) => loss.letters)]);
    const letters = [...open].map(({ path }) => path);
    if ('at' in end) return { status: 'failed', failedAt: end.at, letters: this.hasStoppedShort ? undefined : letters };
    return {
      status: end.losses.length > 0 ? 'degraded' : 'succeeded',
      value: end.value ?? null,
      losses: end.losses,
      letters,
    };
  }

  private body(body: BodySpec, outer: Settled, place: Place, entry?: unknown): (Done & { seen: Settled }) | Failed {
    const seen = new Map(outer);
    if (body.entry) seen.set(body.entry, { outcome: { value: entry, losses: [] } });
    const failures: { node: NodeSpec; failed: Failed }[] = [];
    for (const node of body.nodes) {
      const degrades = isDegradable(node, body);
      const path = `${place.path}/${node.name}`;
      const end = this.node(node, seen, { ...place, path, taker: degrades ? 'other' : place.taker });
      if (!('at' in end)) seen.set(node.name, { node, outcome: end });
      else if (degrades && end.severity === 'ordinary') {
        const losses = [{ path, kind: 'branch', count: 1, letters: end.letters }];
        seen.set(node.name, { node, outcome: { cause: end, isAbsorbed: true, losses } });
      } else {
        this.hasStoppedShort ||= end.severity !== 'ordinary';
        failures.push({ node, failed: end });
        seen.set(node.name, { node, outcome: { cause: end, isAbsorbed: false, losses: end.losses } });
      }
    }
    const lossesOf = (nodes: readonly NodeSpec[]) => nodes.flatMap(({ name }) => seen.get(name)?.outcome.losses ?? []);
    const first = failures[this.choose(failures.length)];
    if (!first) return { value: valueAt(seen, body.result), losses: lossesOf(body.nodes), seen };
    // F5: with nothing to absorb the failure, the rest of the body finishes. Otherwise any of it may have.
    if (!place.taker)
      return {
        ...first.failed,
        letters: failures.flatMap(({ failed }) => failed.letters),
        losses: lossesOf(body.nodes),
      };
    const before = upstream([first.node.name], seen, needsOf);
    const finished = body.nodes.filter(
      (node) => before.has(node.name) || (lossesOf([node]).some((loss) => loss.caught) && this.choose(2)),
    );
    return { ...first.failed, losses: lossesOf(finished) };
  }

  private node(node: NodeSpec, seen: Settled, place: Place): Done | Failed | Gone {
    const isSpared = (ref: string, gone: Gone) =>
      gone.isAbsorbed && (node.kind === 'losses' || isLenientBranch(ref, node));
    const blocker = goneAmong(needsOf(node), seen, isSpared);
    if (blocker) return blocker;
    if (node.kind === 'union') return this.union(node, seen, place);
    if (node.kind === 'losses') return this.losses(node, seen);
    const inputs = node.from.map((ref) => valueAt(seen, ref));
    if (inputs.includes(undefined)) return skipped;
    const [own, other] = inputs;
    const pack = (rows: unknown) => (inputs.length > 1 ? { rows, other } : rows);
    const [rows, shift] = unpack<Row[] | null>(pack(own));
    const [first, second] = (node.bodies ?? []) as [BodySpec, BodySpec];
    const { path } = place;

    switch (node.kind) {
      case 'step':
      case 'source':
        return node.streams
          ? this.whole(
              node,
              path,
              (rows ?? []).map(numberOf),
              (rows ?? []).map((row) => mapped(row, shift)),
            )
          : this.whole(node, path, [sumOf(rows)], stepped(node, rows, shift));
      case 'assert':
        return this.fails(node, [sumOf(rows)]) ? failure(path, 'fatal') : { value: rows, losses: [] };
      case 'raise':
        return rows?.length ? failure(path, 'raised') : { value: rows, losses: [] };
      case 'timein':
        return this.timein(first, second, seen, place);
      case 'when':
        return goneAmong(importsOf(own ? first : second), seen) ?? this.body(own ? first : second, seen, place);
      case 'loop':
        return this.loop(node, first, seen, place, own);
      case 'capture':
        return this.capture(node, first, seen, place);
      case 'call': {
        const end = this.body(first, new Map(), place, own);
        return 'at' in end ? end : { ...end, value: end.value ?? null };
      }
    }
    if (rows === null) return failure(path, 'fatal');
    if (node.kind === 'reduce') return this.whole(node, path, rows.map(numberOf), rows.reduce(added, []));
    if (node.kind === 'partition') return this.partition(node, rows, place, pack);
    return node.kind === 'join' || node.kind === 'vectorJoin'
      ? this.join(node, rows, path)
      : this.map(node, rows, shift, place);
  }

  /** Whether its last attempt fails. */
  private fails({ fault, retries = 0 }: NodeSpec, numbers: readonly number[]): boolean {
    return hits(fault, numbers, isFatal({ fault }) ? 1 : retries + 1, this.stage);
  }

  /** P1, for one call. */
  private whole(node: NodeSpec, path: string, numbers: number[], value: unknown, count = 1): Done | Failed {
    if (!this.fails(node, numbers)) return { value, losses: [] };
    if (isFatal(node) || !node.onError) return failure(path, isFatal(node) ? 'fatal' : 'ordinary');
    const letters = node.onError === 'deadLetter' ? [{ path }] : [];
    return { value: null, losses: [{ path, kind: policyLosses[node.onError], count, letters }] };
  }

  /** For each number, whether it goes down with its batch. Halving ends with the bad ones alone. */
  private failing(node: NodeSpec, numbers: number[], batchSize: number): boolean[] {
    return cut(numbers, batchSize).flatMap((batch) => batch.map(() => this.fails(node, batch)));
  }

  private map(node: NodeSpec, rows: Row[], shift: number, { path, taker }: Place): Done | Failed {
    const isBad = this.failing(node, rows.map(numberOf), losesBatches(node) ? (node.size ?? 100) : 1);
    const count = isBad.filter(Boolean).length;
    const { onError } = node;
    if (count > 0 && isFatal(node)) return failure(path, 'fatal');
    if (count > 0 && !onError && taker !== 'capture') return failure(path, 'ordinary');
    const standIn = (onError === 'ignore' || onError === 'log') && node.kind.startsWith('map') ? [null] : [];
    const value = rows.flatMap((row, at) => (isBad[at] ? standIn : rowsFor(node, row, shift)));
    const letters = onError === 'deadLetter' ? Array.from({ length: count }, () => ({ path })) : [];
    const loss = {
      path,
      count,
      letters,
      ...(onError ? { kind: policyLosses[onError] } : { kind: 'captured', caught: count }),
    };
    const losses = count > 0 ? [loss] : [];
    if (rows.length > 0 && rows.length - count < (node.minSuccess ?? 0)) return shortfall(path, letters, losses);
    return { value: node.kind === 'sink' ? { written: value.length } : value, losses };
  }

  private join(node: NodeSpec, rows: Row[], path: string): Done | Failed {
    const { onError, type, ignoreFailures = true, minSuccess = type === 'inner' ? 1 : 0 } = node;
    const given = rows.flatMap((row) => row?.k ?? []);
    if (given.length === 0 && rows.some((row) => row !== null)) return failure(path, 'fatal');
    const keys = node.kind === 'join' ? [...new Set(given)] : given;
    const isBad = this.failing(node, keys, node.getMany && node.fault?.kind === 'network' ? (node.size ?? 100) : 1);
    const bad = keys.filter((_, at) => isBad[at]);
    if (bad.length > 0 && isFatal(node)) return failure(path, 'fatal');
    if (bad.length > 0 && !onError && !ignoreFailures) return failure(path, 'ordinary');
    const letters = !onError || onError === 'deadLetter' ? bad.map(() => ({ path })) : [];
    const count = given.filter((key) => bad.includes(key)).length;
    const losses = count > 0 ? [{ path, kind: onError ? policyLosses[onError] : 'key', count, letters }] : [];
    if (keys.length > 0 && keys.length - (onError ? 0 : bad.length) < minSuccess)
      return shortfall(path, letters, losses);
    const value = rows.flatMap((row) => {
      const isLost = row?.k !== undefined && bad.includes(row.k);
      const matches = row?.k === undefined || isLost ? [] : matchesOf(node, row.k);
      const isKept = matches.length === 0 && type === 'left' && !(isLost && onError === 'deadLetter');
      return (isKept ? [null] : matches).map((match) => ({ ...row, [node.name]: match }));
    });
    return { value, losses };
  }

  private partition(node: NodeSpec, rows: Row[], place: Place, pack: (rows: Row[]) => unknown): Done | Failed {
    const [value, losses, dropped, raised] = [[] as Row[], [] as Loss[], [] as Failed[], [] as Failed[]];
    const parts = cut(rows, node.size ?? 1);
    let succeeded = 0;
    parts.forEach((part, at) => {
      const [path, count] = [`${place.path}/${at}`, part.length];
      const end = node.bodies?.[0]
        ? this.body(
            node.bodies[0],
            new Map(),
            { ...place, path, taker: node.ignoreFailures ? 'other' : place.taker },
            pack(part),
          )
        : this.whole(
            node,
            path,
            part.map(numberOf),
            part.map((row) => mapped(row, unpack(pack(part))[1])),
            count,
          );
      if (!('at' in end)) {
        succeeded++;
        value.push(...((end.value ?? []) as Row[]));
        losses.push(...end.losses);
      } else if (end.severity === 'ordinary' && node.ignoreFailures) {
        dropped.push(end);
        losses.push({ path, kind: 'partition', count, letters: end.letters });
      } else if (
        end.severity === 'ordinary' ? place.taker === 'capture' : end.severity === 'raised' && place.catchesRaise
      ) {
        losses.push({ path, kind: 'captured', count, letters: [], caught: 1 });
      } else {
        this.hasStoppedShort ||= end.severity !== 'ordinary';
        raised.push(end);
        losses.push(...end.losses);
      }
    });
    const lettersOf = (all: Failed[]) => all.flatMap(({ letters }) => letters);
    const first = raised[this.choose(raised.length)];
    if (first) return place.taker ? { ...first, losses: [] } : { ...first, letters: lettersOf(raised), losses };
    const { minSuccess = dropped.length > 0 ? 1 : 0 } = node;
    return parts.length > 0 && succeeded < minSuccess
      ? shortfall(place.path, lettersOf(dropped), losses)
      : { value, losses };
  }

  private union(node: NodeSpec, seen: Settled, { path }: Place): Done | Failed {
    const gone = node.from.flatMap((ref) => goneAmong([ref], seen) ?? []);
    if (node.from.length - gone.length < (node.minSuccess ?? 1)) {
      return shortfall(
        path,
        gone.flatMap(({ cause }) => cause.letters),
        [],
      );
    }
    const branches = node.from.map((ref) => (valueAt(seen, ref) ?? []) as Row[]);
    if (node.order === 'merge') return this.whole(node, path, [sumOf(branches.flat())], merged(branches));
    if (node.order === 'concat') return { value: branches.flat(), losses: [] };
    const turns = Array.from({ length: Math.max(...branches.map((rows) => rows.length)) }, (_, turn) => turn);
    return { value: turns.flatMap((turn) => branches.flatMap((rows) => rows.slice(turn, turn + 1))), losses: [] };
  }

  private losses(node: NodeSpec, seen: Settled): Done {
    const names = [...upstream(node.from, seen, usesOf)];
    return { value: names.flatMap((name) => seen.get(name)?.outcome.losses ?? []), losses: [] };
  }

  private timein(primary: BodySpec, fallback: BodySpec, seen: Settled, place: Place): Done | Failed | Gone {
    const tried = goneAmong(importsOf(primary), seen) ?? this.body(primary, seen, { ...place, taker: 'other' });
    if (!('at' in tried) || tried.severity !== 'ordinary') return tried;
    const end = goneAmong(importsOf(fallback), seen) ?? this.body(fallback, seen, place);
    return 'value' in end
      ? { ...end, losses: [{ path: place.path, kind: 'fallback', count: 1, letters: [] }, ...end.losses] }
      : end;
  }

  private loop({ size = 1 }: NodeSpec, body: BodySpec, seen: Settled, place: Place, input: unknown): Done | Failed {
    const [rows, losses] = [[] as Row[], [] as Loss[]];
    for (let round = 1, state = input; ; round++) {
      const end = this.body(body, seen, { ...place, path: `${place.path}/${round}` }, state);
      losses.push(...end.losses);
      if ('at' in end) return { ...end, losses };
      const [emit, exit, until] = [body.emit, body.exit, body.until].map((ref) => ref && valueAt(end.seen, ref));
      const exits = (exit ?? []) as Row[];
      state = end.value ?? null;
      rows.push(...((emit ?? []) as Row[]), ...exits);
      if (exits.length > 0 || until || round >= size) return { value: state, port: rows, losses };
    }
  }

  private capture({ exitOnError }: NodeSpec, body: BodySpec, seen: Settled, { path }: Place): Done | Failed {
    const end = this.body(body, seen, { path, taker: exitOnError ? 'other' : 'capture', catchesRaise: !exitOnError });
    if ('at' in end && (end.severity === 'fatal' || end.severity === 'exit')) return end;
    if ('at' in end && exitOnError) return { ...end, severity: 'exit' };
    const losses =
      'at' in end
        ? [
            ...end.losses.filter((loss) => loss.caught),
            { path: end.at, kind: 'captured', count: 1, letters: [], caught: 1 },
          ]
        : end.losses;
    const port = losses.flatMap(({ caught = 0 }) => Array<Row>(caught).fill({}));
    return { value: 'at' in end ? undefined : end.value, port, losses: losses.map((loss) => ({ ...loss, caught: 0 })) };
  }
}

function isFatal({ fault }: Pick<NodeSpec, 'fault'>): boolean {
  return fault?.kind === 'schema';
}

function failure(at: string, severity: Failed['severity']): Failed {
  return { at, severity, letters: [{ path: at }], losses: [] };
}

/** The letters of its parts resume a node with too few survivors. Without any, it needs its own. */
function shortfall(at: string, letters: readonly Letter[], losses: readonly Loss[]): Failed {
  return { at, severity: 'ordinary', letters: letters.length > 0 ? letters : [{ path: at }], losses };
}

function cut<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}

function valueAt(seen: Settled, ref: string): unknown {
  const outcome = seen.get(nodeOf(ref))?.outcome;
  return outcome && 'value' in outcome ? outcome[ref.includes('.') ? 'port' : 'value'] : undefined;
}

/** What cancels a reader of `refs`, if anything does. */
function goneAmong(
  refs: readonly string[],
  seen: Settled,
  isSpared = (_ref: string, _gone: Gone) => false,
): Gone | undefined {
  const gone = refs.flatMap((ref) => {
    const outcome = seen.get(nodeOf(ref))?.outcome;
    return outcome && 'cause' in outcome && !isSpared(ref, outcome) ? [{ ...outcome, losses: [] }] : [];
  });
  return gone.find(({ isAbsorbed }) => !isAbsorbed) ?? gone[0];
}

function importsOf(body: BodySpec): string[] {
  const own = new Set([body.entry, ...body.nodes.map(({ name }) => name)]);
  return [...body.nodes.flatMap(usesOf), ...outputsOf(body)].filter((ref) => !own.has(nodeOf(ref)));
}

function usesOf({ from, after, bodies = [] }: NodeSpec): string[] {
  return [...from, ...(after ? [after] : []), ...bodies.flatMap(importsOf)];
}

/** A choice or a timein needs what a side reads only once it runs that side. */
function needsOf(node: NodeSpec): string[] {
  return usesOf(node.kind === 'when' || node.kind === 'timein' ? { ...node, bodies: [] } : node);
}

function upstream(refs: readonly string[], seen: Settled, sourcesOf: (node: NodeSpec) => string[]): Set<string> {
  const names = new Set(refs.map(nodeOf));
  for (const name of names) {
    const node = seen.get(name)?.node;
    for (const ref of node ? sourcesOf(node) : []) names.add(nodeOf(ref));
  }
  return names;
}

function isLenientBranch(ref: string, { kind, ignoreFailures = true, after = '' }: NodeSpec): boolean {
  return kind === 'union' && ignoreFailures && nodeOf(after) !== nodeOf(ref);
}

/** U1. */
function isDegradable({ name }: NodeSpec, body: BodySpec): boolean {
  const users = body.nodes.filter((user) => user.kind !== 'losses' && usesOf(user).map(nodeOf).includes(name));
  if (users.length === 0 || outputsOf(body).map(nodeOf).includes(name)) return false;
  return users.every((user) => isLenientBranch(name, user) || isDegradable(user, body));
}
