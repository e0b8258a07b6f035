import fc from 'fast-check';
import { drifts, losesBatches, nodesIn, rowKinds, type BodySpec, type Fault, type NodeSpec } from '../graph-spec.ts';
import { manyRows } from '../random-chains.ts';
import { scenariosOf, sometimes, type Draft, type Scenario } from '../random-graphs.ts';

type Kinds = readonly NodeSpec['kind'][];

/** The nodes that start before their input has ended. */
export const readerKinds: Kinds = [...rowKinds, 'join', 'vectorJoin', 'partition', 'reduce'];

const rowWise: Kinds = [...rowKinds, 'map', 'map', 'mapBatches', 'join', 'vectorJoin', 'partition'];
const leaves: Kinds = [...rowWise, ...rowWise, 'source', 'source', 'source', 'reduce', 'step'];
const containers: Kinds = [
  'partition',
  'partition',
  'partition',
  'union',
  'union',
  'timein',
  'capture',
  'call',
  'when',
  'loop',
];

/** They hit few rows, so that a node has handed on many before it fails. */
function faults(isTree: boolean): fc.Arbitrary<Fault> {
  return fc.record({
    every: fc.constantFrom(3, 5, 7, 11, 13, 17),
    kind: fc.nat(29).map((n) => (isTree && n === 29 ? 'schema' : n % 2 ? 'invalidData' : 'network')),
    isFlaky: sometimes(4, fc.constant(true)),
  });
}

/** Half of the maps are left to cut their own chunks, and half of the sources fail midway and then succeed. */
function tuned(draft: Draft): Draft {
  const { kind, form, fault = network(7) } = draft;
  if (form % 2 === 0) return draft;
  if (kind === 'source') return { ...draft, fault: { ...fault, isFlaky: true }, retries: 1, onError: undefined };
  return ['map', 'filter', 'flatMap'].includes(kind) ? { ...draft, size: undefined } : draft;
}

function drafts(depth: number, isTree: boolean): fc.Arbitrary<Draft> {
  const inner = depth > 0 && fc.array(drafts(depth - 1, isTree), { maxLength: 3 });
  const earlier = fc.constantFrom(0, 1, 2);
  return fc
    .record({
      kind: fc.constantFrom(...leaves, ...(inner ? containers : [])),
      picks: fc.record({
        own: isTree ? fc.constantFrom(0, 0, 0, 1, 2) : fc.constant(0),
        other: sometimes(8, fc.constantFrom(1, 2, 3)),
        after: isTree ? sometimes(15, earlier) : fc.constant(undefined),
        result: fc.constant(0),
      }),
      form: fc.nat(10),
      streams: fc.constantFrom('same', 'same', 'others', 'fewer'),
      fault: fc.option(faults(isTree), { nil: undefined, freq: 2 }),
      onError: fc.constantFrom(undefined, undefined, undefined, 'deadLetter', 'deadLetter', 'ignore'),
      retries: sometimes(3, fc.constant(1)),
      onReplay: fc.constant('rerun'),
      size: fc.integer({ min: 1, max: 4 }),
      concurrency: fc.constantFrom(undefined, 1, 2, 2, 3, 5),
      ignoreFailures: fc.constantFrom(undefined, undefined, true, true, false),
      minSuccess: sometimes(8, fc.constantFrom(1, 2)),
      inner: inner ? fc.tuple(inner, inner, inner) : fc.constant([]),
    })
    .map(tuned);
}

/** A slow node that is likely to fail midway, and its readers, at the top or in a container. */
function lateFailures(isTree: boolean): fc.Arbitrary<Draft[]> {
  const parts = fc.record({
    base: drafts(0, false),
    kind: fc.constantFrom('map', 'filter', 'flatMap', 'mapBatches', 'source', 'partition'),
    readers: fc.array(drafts(1, isTree), { minLength: 1, maxLength: 3 }),
    within: fc.constantFrom(undefined, undefined, 'union', 'union', 'timein', 'capture', 'call', 'loop', 'partition'),
  });
  return parts.map(({ base, kind, readers, within }) => {
    const sound = { ...base, fault: undefined, onError: undefined, minSuccess: undefined };
    const chain = [
      {
        ...sound,
        kind,
        fault: network(7),
        size: base.size ?? (kind === 'map' ? undefined : 2),
        concurrency: 1,
        ignoreFailures: false,
      },
      ...readers,
    ];
    const picks = { own: 0, result: 0 };
    const size = within === 'loop' ? 2 : 12;
    return within ? [{ ...sound, kind: within, picks, size, inner: [chain, [], []] }] : chain;
  });
}

/** A node that fails midway and one that loses rows, in either order, and then one that takes rows in groups. */
function lossesBeforeGroups(): fc.Arbitrary<Draft[]> {
  const parts = fc.record({
    bases: fc.tuple(drafts(0, false), drafts(0, false), drafts(1, false)),
    failingKind: fc.constantFrom('map', 'map', 'source'),
    losingKind: fc.constantFrom('map', 'flatMap', 'mapBatches', 'join', 'partition'),
    groupingKind: fc.constantFrom('partition', 'partition', 'mapBatches', 'sink'),
    onError: fc.constantFrom('deadLetter', 'ignore'),
    losesFirst: fc.boolean(),
  });
  return parts.map(({ bases: [a, b, c], failingKind, losingKind, groupingKind, onError, losesFirst }) => {
    const plain = { picks: { own: 0, result: 0 }, retries: undefined, minSuccess: undefined };
    const failing: Draft = {
      ...a,
      ...plain,
      kind: failingKind,
      fault: network(13),
      onError: undefined,
      concurrency: 1,
    };
    const losing: Draft = { ...b, ...plain, kind: losingKind, size: b.size ?? 2, fault: network(4), onError };
    return [...(losesFirst ? [losing, failing] : [failing, losing]), { ...c, ...plain, kind: groupingKind, size: 2 }];
  });
}

function network(every: number): Fault {
  return { every, kind: 'network' };
}

function flows(isTree: boolean): fc.Arbitrary<Scenario> {
  return scenariosOf(
    fc.oneof(fc.array(drafts(1, isTree), { minLength: 2, maxLength: 5 }), lateFailures(isTree), lossesBeforeGroups()),
    fc.array(fc.option(fc.integer({ min: 1, max: 60 }), { freq: 30 }), { minLength: 4, maxLength: 24, size: 'max' }),
  );
}

/** The batches and partitions of a source's earlier attempt are kept, so which rows share one may not be fixed. */
function hasFixedOutcome({ graph }: Scenario): boolean {
  const nodes = nodesIn(graph);
  const drifting = nodes.filter((node) => node.fault && drifts(node));
  const seesBatches = nodes.some((node) => node.fault && (node.getMany || losesBatches(node)));
  const seesParts = nodes.some(
    ({ kind, fault, bodies, minSuccess }) => kind === 'partition' && (fault ?? bodies ?? minSuccess),
  );
  return !drifting.some(({ streams }) => seesBatches || (seesParts && streams === 'fewer'));
}

/** Mostly row-wise nodes, each of which reads the one before it. */
export const chains = flows(false).filter(hasFixedOutcome);
/** As `chains`, but a node may have several readers, or none, and a few failures are fatal. */
export const trees = flows(true).filter(hasFixedOutcome);

/** So that the number of batches, partitions and failures stays about the same. */
function scaled(draft: Draft): Draft {
  const { kind, size, concurrency, fault, inner } = draft;
  return {
    ...draft,
    size: size && size * (kind === 'loop' ? 1 : 97),
    concurrency: concurrency && concurrency * (['mapBatches', 'sink', 'partition'].includes(kind) ? 1 : 40),
    fault: fault && { ...fault, every: fault.every * 19 },
    // Every batch may have a bad row, and where a node then stops is a matter of timing.
    minSuccess: 0,
    inner: inner.map((list) => list.map(scaled)),
  };
}

/** Enough rows for several chunks, stored as blobs. */
export const wideChains = scenariosOf(
  fc.array(drafts(1, false).map(scaled), { minLength: 2, maxLength: 4 }),
  fc.noShrink(manyRows).map((length) => Array.from({ length }, (_, at) => 1 + (at % 1200))),
).filter(hasFixedOutcome);

/** The same graph, in which every node waits for its whole input. */
export function waiting(body: BodySpec): BodySpec {
  const nodes = body.nodes.map((node) => ({
    ...node,
    after: node.after ?? (readerKinds.includes(node.kind) ? node.from[0] : undefined),
    bodies: node.bodies?.map(waiting),
  }));
  return { ...body, nodes };
}
