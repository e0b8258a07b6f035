import fc from 'fast-check';
import { handlerKinds, otherKinds, print, type BodySpec, type Fault, type NodeSpec, type Row } from './graph-spec.ts';

/** A node whose refs are counted back from the latest, so that it stays valid however the graph around it shrinks. */
export interface Draft extends Omit<NodeSpec, 'name' | 'from' | 'after' | 'bodies'> {
  readonly picks: { own: number; other?: number; after?: number; result: number };
  /** Chooses among the forms that its kind has. */
  readonly form: number;
  readonly inner: readonly (readonly Draft[])[];
}

/** `arbitrary` in one case of `oneIn`; it shrinks to undefined. */
export function sometimes<T>(oneIn: number, arbitrary: fc.Arbitrary<T>): fc.Arbitrary<T | undefined> {
  return fc.oneof(
    { withCrossShrink: true },
    { weight: oneIn - 1, arbitrary: fc.constant(undefined) },
    { weight: 1, arbitrary },
  );
}

const pick = fc.constantFrom(0, 0, 0, 1, 1, 2, 3, 5);

const faults: fc.Arbitrary<Fault> = fc.record({
  every: fc.constantFrom(1, 2, 2, 3, 4),
  kind: fc.nat(59).map((n) => (n === 59 ? 'schema' : n % 2 ? 'invalidData' : 'network')),
  isFlaky: sometimes(5, fc.constant(true)),
});

function drafts(depth: number): fc.Arbitrary<Draft> {
  const leaves = ['step', 'step', 'map', 'map', 'partition', ...handlerKinds] as const;
  const absorbers = ['union', 'capture', 'partition', 'timein'] as const;
  const inner = depth > 0 && fc.array(drafts(depth - 1), { minLength: depth > 2 ? 1 : 0, maxLength: 2 });
  // A failure at the top ends the run at once, which shows little.
  const policies = fc.constantFrom('deadLetter', 'deadLetter', 'deadLetter', 'ignore', 'log');
  const onError = depth > 2 ? fc.option(policies, { nil: undefined }) : sometimes(2, policies);
  return fc.record({
    kind: inner
      ? fc.constantFrom(...leaves, ...otherKinds, ...absorbers, ...absorbers, ...absorbers)
      : fc.constantFrom(...leaves),
    picks: fc.record({
      own: pick,
      other: sometimes(5, pick),
      after: sometimes(10, pick),
      result: fc.constantFrom(0, 0, 0, 0, 0, 1, 2),
    }),
    form: fc.nat(11),
    fault: fc.option(faults, { nil: undefined, freq: 3 }),
    onError,
    retries: sometimes(4, fc.constant(1)),
    onReplay: fc.constantFrom(undefined, 'rerun', 'rerun', 'skip'),
    size: fc.integer({ min: 1, max: 3 }),
    concurrency: sometimes(4, fc.constantFrom(1, 2)),
    ignoreFailures: fc.constantFrom(undefined, true, true, true, true, false),
    minSuccess: sometimes(2, fc.constantFrom(0, 0, 0, 1, 2)),
    inner: inner ? fc.tuple(inner, inner, inner) : fc.constant([]),
  });
}

/** Turns drafts into nodes, with the small steps that make every ref a table. */
class Drafting {
  private count = 0;

  body(list: readonly Draft[], outer: readonly string[], entry?: string, resultPick = 0) {
    const nodes: NodeSpec[] = [];
    const refs = entry ? [...outer, entry] : [...outer];
    for (const draft of list) this.add(draft, nodes, refs);
    return { refs, body: { entry, nodes, result: back(refs, resultPick) } };
  }

  private add(draft: Draft, nodes: NodeSpec[], refs: string[]): void {
    const { kind, picks, form, fault, onError, retries, size, concurrency, ignoreFailures, minSuccess, onReplay } =
      draft;
    const name = `${kind}${++this.count}`;
    const own = back(refs, picks.own);
    const both = picks.other === undefined ? [own] : [own, back(refs, picks.other)];
    const after = picks.after === undefined ? undefined : back(refs, picks.after);
    const policy = { fault, onError, retries };
    const partial = { ignoreFailures, minSuccess };
    const [first = [], second = []] = draft.inner;
    const helper = (does: NodeSpec['does'], from: string, into = nodes): string => {
      const step = {
        kind: 'step',
        name: `step${++this.count}`,
        from: [from],
        does,
        onReplay: form === 11 ? undefined : 'rerun',
      } as const;
      into.push(step);
      return step.name;
    };
    const put = (from: string[], rest: Partial<NodeSpec> = {}): void => {
      nodes.push({ kind, name, from, after, ...rest });
      const givesNull = rest.onError && ['step', 'source', 'reduce', 'union'].includes(kind);
      refs.push(givesNull || kind === 'sink' ? helper('mend', name) : name);
    };
    const inside = (list: readonly Draft[]): BodySpec => this.body(list, refs, undefined, picks.result).body;
    const callee = (): BodySpec => this.body(first, [], `${name}In`, picks.result).body;

    switch (kind) {
      case 'step':
      case 'source':
        return put(both, { ...policy, onReplay, streams: kind === 'source' ? draft.streams : undefined });
      case 'reduce':
        return put([own], policy);
      case 'assert':
        return put([own], { after: undefined, fault: form > 9 ? fault : undefined });
      case 'map':
      case 'filter':
      case 'flatMap':
        return put(both, { ...policy, minSuccess, size, concurrency });
      case 'mapBatches':
      case 'sink':
        return put(both, { ...policy, minSuccess, size: size && size + 1, concurrency, bisect: form % 2 > 0 });
      case 'join':
      case 'vectorJoin': {
        const batched = kind === 'join' && form % 3 === 2 ? { getMany: true, size: size && size + 1 } : {};
        return put([own], {
          ...policy,
          ...partial,
          ...batched,
          concurrency,
          type: form % 2 ? 'left' : 'inner',
          many: form > 7,
        });
      }
      case 'partition': {
        if (first.length === 0) return put(both, { ...policy, ...partial, size, concurrency });
        const entry = `${name}In`;
        const opening: NodeSpec[] = [];
        const { body } = this.body(first, [both.length > 1 ? helper(undefined, entry, opening) : entry]);
        return put(both, {
          ...partial,
          size,
          concurrency,
          bodies: [{ ...body, entry, nodes: [...opening, ...body.nodes] }],
        });
      }
      case 'union': {
        // Branches are mostly private to their union, or few nodes would be degradable.
        const branches = draft.inner.slice(0, 2 + (form % 2)).map((list) => this.body(list, refs).body);
        for (const branch of branches) nodes.push(...branch.nodes);
        const from = branches.map(({ result }) => result);
        if (form === 10) refs.push(...from);
        put(
          from,
          form % 3 === 2
            ? { ...partial, ...policy, order: 'merge' }
            : { ...partial, order: form % 3 ? 'concat' : undefined },
        );
        if (form > 7) this.losses(from[0] as string, nodes, refs, helper);
        return;
      }
      case 'timein':
        return put([], { bodies: [inside(first), inside(second)] });
      case 'when':
        return put([helper('flag', own)], { bodies: [inside(first), inside(second)] });
      case 'raise':
        return put([helper('few', own)], { after: undefined });
      case 'loop': {
        const { body, refs: seen } = this.body(first, refs, `${name}In`, picks.result);
        if (!body.nodes.some(({ from }) => from.includes(`${name}In`))) helper('mend', `${name}In`, body.nodes);
        const ends = {
          emit: form % 2 ? back(seen, picks.other ?? 0) : undefined,
          exit: form % 3 === 1 ? helper('few', body.result, body.nodes) : undefined,
          until: form % 3 === 2 ? helper('flag', body.result, body.nodes) : undefined,
        };
        put([own], { size, bodies: [{ ...body, ...ends }] });
        if (ends.emit) refs.push(`${name}.rows`);
        return;
      }
      case 'capture':
        put([], { exitOnError: form === 9 || undefined, bodies: [inside(first)] });
        if (form % 2) refs.splice(form % 4 === 1 ? refs.length : -1, 0, helper('count', `${name}.errors`));
        return;
      case 'call':
        return put([own], { bodies: [callee()] });
      case 'losses':
        return this.losses(own, nodes, refs, helper);
    }
  }

  private losses(of: string, nodes: NodeSpec[], refs: string[], helper: (does: 'tally', from: string) => string): void {
    const name = `losses${++this.count}`;
    nodes.push({ kind: 'losses', name, from: [of] });
    refs.push(helper('tally', name));
  }
}

function back(refs: readonly string[], count: number): string {
  return refs.at(-1 - (count % refs.length)) as string;
}

export interface Scenario {
  readonly graph: BodySpec;
  readonly input: Row[];
  readonly pace: number;
}

/** Makes a counterexample print as a graph. */
export function printable(scenario: Scenario): Scenario {
  const { graph, input, pace } = scenario;
  const rows = `${input
    .slice(0, 20)
    .map((row) => row?.k)
    .join(' ')} (${input.length} rows)`;
  return Object.assign(scenario, { [fc.toStringMethod]: () => `\n${print(graph)}\nk: ${rows}, pace: ${pace}\n` });
}

/** A null in the input is a null row. */
export function scenariosOf(
  list: fc.Arbitrary<Draft[]>,
  input: fc.Arbitrary<(number | null)[]>,
): fc.Arbitrary<Scenario> {
  return fc.record({ list, input, pace: fc.nat(6) }).map((given) =>
    printable({
      graph: new Drafting().body(given.list, [], 'input').body,
      input: given.input.map((k) => (k === null ? null : { k })),
      pace: given.pace,
    }),
  );
}

/** Graphs of every kind of node, nested up to three deep, with faults planted in most of the handlers. */
export const scenarios = scenariosOf(
  fc.array(drafts(3), { minLength: 1, maxLength: 4 }),
  fc.array(fc.option(fc.nat(12), { freq: 10 }), { maxLength: 8 }),
);
