import fc from 'fast-check';
import type { BodySpec, NodeSpec } from './graph-spec.ts';
import { printable, sometimes, type Scenario } from './random-graphs.ts';

const stageKinds = [
  'map',
  'batches',
  'bisect',
  'join',
  'getMany',
  'vectorJoin',
  'partition',
  'parts',
  'call',
  'loop',
  'timein',
] as const;
type StageKind =
  (typeof stageKinds)[number] | 'union' | 'concat' | 'leftJoin' | 'capture' | 'ignoring' | 'filter' | 'flatMap';

/** Pipelines in which each row goes its own way. Sizes and the spacing of faults grow with the input. */
function chains(kinds: readonly StageKind[], rows: fc.Arbitrary<number>): fc.Arbitrary<Scenario> {
  const stage = fc.record({
    kind: fc.constantFrom(...kinds),
    every: fc.constantFrom(undefined, 2, 3, 5, 7),
    size: fc.integer({ min: 1, max: 5 }),
    isTransient: fc.boolean(),
    retries: sometimes(5, fc.constant(1)),
    concurrency: sometimes(3, fc.constantFrom(1, 3)),
  });
  const stages = fc.array(stage, { minLength: 1, maxLength: 5 });
  return fc.record({ stages, rows, distinct: fc.constantFrom(1009, 3, 10, 200), pace: fc.nat(6) }).map((given) => {
    const scale = given.rows > 100 ? 61 : 1;
    let count = 0;
    const nodes: NodeSpec[] = [];
    let last = 'input';
    for (const { kind, every, size: unscaled, isTransient, retries, concurrency } of given.stages) {
      const size = unscaled * scale;
      const fault =
        every && ({ every: every * (scale > 1 ? 7 : 1), kind: isTransient ? 'network' : 'invalidData' } as const);
      const policy = { fault, retries, concurrency };
      const holding = { ...policy, onError: 'deadLetter', size, minSuccess: 0 } as const;
      const node = (of: NodeSpec['kind'], from: string[], rest: Partial<NodeSpec>): NodeSpec => ({
        kind: of,
        name: `${of}${++count}`,
        from,
        ...rest,
      });
      const map = (from: string, rest?: Partial<NodeSpec>) =>
        node('map', [from], { ...holding, size: unscaled > 3 ? undefined : size, ...rest });
      const body = (entry: string | undefined, rest?: Partial<NodeSpec>): BodySpec => {
        const only = map(entry ?? last, rest);
        return { entry, nodes: [only], result: only.name };
      };
      const joining = { ...policy, type: 'inner', minSuccess: 0 } as const;
      const dropping = { size, ignoreFailures: true, minSuccess: 0 };
      const fork = (order?: 'concat') => {
        const branch = map(last);
        return [branch, node('union', [branch.name, last], { order })];
      };
      const made = {
        map: () => map(last),
        batches: () => node('mapBatches', [last], holding),
        bisect: () => node('mapBatches', [last], { ...holding, bisect: true }),
        filter: () => node('filter', [last], holding),
        flatMap: () => node('flatMap', [last], holding),
        join: () => node('join', [last], joining),
        leftJoin: () => node('join', [last], { ...joining, type: 'left' }),
        getMany: () => node('join', [last], { ...joining, getMany: true, size }),
        vectorJoin: () => node('vectorJoin', [last], joining),
        partition: () => node('partition', [last], { ...policy, ...dropping }),
        ignoring: () => node('partition', [last], { ...policy, size, onError: 'ignore' }),
        parts: () => node('partition', [last], { ...dropping, bodies: [body('part')] }),
        call: () => node('call', [last], { bodies: [body('given')] }),
        loop: () => node('loop', [last], { size: 2, bodies: [body('state')] }),
        timein: () => node('timein', [], { bodies: [body(undefined), { nodes: [], result: last }] }),
        capture: () => node('capture', [], { bodies: [body(undefined, { onError: undefined })] }),
        union: () => fork(),
        concat: () => fork('concat'),
      }[kind]();
      nodes.push(...[made].flat());
      last = nodes.at(-1)?.name ?? last;
    }
    const input = Array.from({ length: given.rows }, (_, at) => ({ k: at % given.distinct }));
    return printable({ graph: { entry: 'input', nodes, result: last }, input, pace: scale > 1 ? 0 : given.pace });
  });
}

export const fewRows = fc.nat(24);
/** Enough for several chunks, stored as blobs. */
export const manyRows = fc.integer({ min: 1001, max: 3500 });

/** Each row comes out once or is lost. */
export function conserving(rows: fc.Arbitrary<number>): fc.Arbitrary<Scenario> {
  return chains([...stageKinds, 'capture', 'ignoring'], rows);
}

/** Each lost row has a letter. A left join changes a row when it heals, which would undo a partition that had the row. */
export function healable(rows: fc.Arbitrary<number>): fc.Arbitrary<Scenario> {
  const kinds = [...stageKinds, 'union', 'concat', 'filter', 'flatMap'] as const;
  return fc.oneof(chains(kinds, rows), chains([...kinds.filter((kind) => !kind.startsWith('part')), 'leftJoin'], rows));
}
