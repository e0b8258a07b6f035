import { addTo, isFatal, joinRanges } from '@spillway/base';
import {
  dependentsOf,
  edgesOf,
  withSources,
  type Body,
  type Edge,
  type Node,
  type NodeKind,
  type Wiring,
} from '@spillway/graph';
import { isFinalState } from '@spillway/history';
import { Fields, nothing, Rows, type Value } from '@spillway/values';
import type { ErrorThrown } from '../kernel/actor.ts';
import type { Effects } from '../kernel/chart.ts';
import type { Frame } from '../kernel/frame.ts';
import { Machine } from '../kernel/machine.ts';
import { noLosses, type Failed, type Loss, type Lost, type Outcome, type Succeeded } from '../kernel/outcome.ts';
import type { ActorSetup, Child, Reader, Siblings, StopReason, Supervisor } from '../kernel/roles.ts';
import { isTakenAsBranch, runsWithout, takerInside, toleratesMissingInputs } from '../rules/failure.ts';
import type { RulesOf } from '../rules/kind-rules.ts';
import { flowEdgesOf, type FlowEdges } from './flow-edges.ts';
import { scopeChart } from './scope-chart.ts';

type Settled = Succeeded | Lost;

export type BodyEvent =
  | { readonly type: 'body.succeeded'; readonly outcome: Succeeded }
  | { readonly type: 'body.failed'; readonly outcome: Failed }
  | { readonly type: 'body.offered'; readonly rows: Rows };

/** The actor that runs a body. */
export interface BodyOwner extends Child {
  readonly setup: ActorSetup;
  /** To whom it would hand on the rows of the body's result as they come. */
  readonly resultReader: Reader | undefined;
  handle(event: BodyEvent | ErrorThrown): void;
}

type NodeReady = Readonly<{ type: 'node.ready'; node: Node }>;
type RowsOffered = Readonly<{ type: 'rows.offered'; node: Node; rows: Rows }>;
type NodeEnded = Readonly<{ type: 'node.ended'; child: Child; outcome: Settled }>;
type NodeFailed = Readonly<{ type: 'node.failed'; child: Child; outcome: Failed }>;
type OwnerStopped = Readonly<{ type: 'owner.stopped'; reason: StopReason }>;
type ScopeEvent = NodeReady | RowsOffered | NodeEnded | NodeFailed | OwnerStopped | typeof nodesSettled;

const nodesSettled = { type: 'nodes.settled' } as const;
const skipped: Succeeded = { type: 'succeeded', value: undefined, losses: noLosses };

/** Supervises the nodes of one body for the actor that owns it: starts each when it is ready, and sees to its failure. */
export class Scope extends Machine<ScopeEvent> implements Supervisor, Siblings, Effects<typeof scopeChart.config> {
  private readonly settled: (Settled | undefined)[];
  private readonly actors: (Child | undefined)[];
  private readonly waits: number[];
  private unsettled: number;
  private watchers: Map<Node, (() => void)[]> | undefined;
  /** The rows that unsettled nodes have offered so far. */
  private offered: Map<Node, Rows[]> | undefined;
  /** The first failure that nothing here absorbed. */
  private failure: Failed | undefined;

  constructor(
    private readonly owner: BodyOwner,
    private readonly body: Body,
    private readonly frame: Frame,
    /** The scope of the body around this one. */
    private readonly outer: Siblings | undefined,
  ) {
    super(scopeChart);
    this.waits = body.nodes.map((node) => node.waits);
    this.unsettled = body.nodes.length;
    this.settled = new Array<undefined>(this.unsettled);
    this.actors = new Array<undefined>(this.unsettled);
  }

  /** What the body reads from outside must have succeeded. */
  start(entry: Value | undefined): void {
    if (this.unsettled === 0) return this.send(nodesSettled);
    for (const node of this.body.nodes) {
      if (node.kind === 'entry') this.settle(node, { type: 'succeeded', value: entry, losses: noLosses });
      else if (node.waits === 0) this.send({ type: 'node.ready', node });
    }
  }

  stop(reason: StopReason): void {
    if (!this.hasEnded) this.handle({ type: 'owner.stopped', reason });
  }

  /** The losses of the nodes that have settled. */
  losses(): readonly Loss[] {
    return this.settled.some((outcome) => outcome?.losses.length)
      ? this.settled.flatMap((outcome) => outcome?.losses ?? [])
      : noLosses;
  }

  outcomeOf(node: Node): Settled | undefined {
    return node.body === this.body ? this.settled[node.index] : this.outer?.outcomeOf(node);
  }

  valueAt({ node, port }: Edge): Value | undefined {
    const outcome = this.outcomeOf(node);
    const value = outcome?.type === 'succeeded' ? outcome.value : undefined;
    return port === undefined ? value : (value as Fields | undefined)?.fields.get(port);
  }

  watch(node: Node, callback: () => void): void {
    if (node.body !== this.body) return this.outer?.watch(node, callback);
    addTo((this.watchers ??= new Map<Node, (() => void)[]>()), node, callback);
  }

  hear(child: Child, outcome: Outcome): void {
    if (outcome.type === 'failed') this.send({ type: 'node.failed', child, outcome });
    else this.send({ type: 'node.ended', child, outcome });
  }

  readerOf({ node }: Child): Reader | undefined {
    const { readersOf, result } = this.flow;
    if (readersOf[node.index]?.length !== 0) return 'node';
    return node === result ? this.owner.resultReader : undefined;
  }

  offer({ node }: Child, rows: Rows): void {
    this.send({ type: 'rows.offered', node, rows });
  }

  hasSettled({ child }: NodeFailed): boolean {
    return this.settled[child.node.index] !== undefined;
  }

  isTakenByUnion({ child, outcome }: NodeFailed): boolean {
    return !outcome.halts && isTakenAsBranch(this.rulesOf, child, outcome.failure);
  }

  isExit({ outcome }: NodeFailed): boolean {
    return outcome.value !== undefined;
  }

  mayOthersFinish({ outcome }: NodeFailed): boolean {
    return mayLinger(this.owner, outcome, this.body);
  }

  /** All that the node needs has settled. */
  launch({ node }: NodeReady): void {
    if (this.settled[node.index]) return;
    const rules = this.rulesOf(node.kind);
    // A timein or a choice can end before what its other side reads, whose losses would then count only by chance.
    const late = rules.readsLosses && [...withSources([node])].find((n) => n !== node && !this.outcomeOf(n));
    if (late) return this.watch(late, () => this.send({ type: 'node.ready', node }));
    const lost = this.lossBlocking(node);
    if (lost) {
      this.stopNode(node, 'cancelled');
      return this.settle(node, { ...lost, losses: noLosses });
    }
    const early = this.actors[node.index];
    const input = node.input && this.read(node.input, toleratesMissingInputs(rules) ? new Rows() : undefined);
    if (this.lacksOption(node) || (node.input && !input)) {
      (early ?? this.spawn(node)).skip();
      this.settle(node, skipped);
    } else if (early) early.reader?.send({ type: 'input.ended', input: input as Value });
    else (this.actors[node.index] = this.spawn(node)).start(input);
  }

  passRowsOn({ node, rows }: RowsOffered): void {
    if (this.settled[node.index]) return;
    addTo((this.offered ??= new Map<Node, Rows[]>()), node, rows);
    for (const reader of this.flow.readersOf[node.index] ?? []) {
      const actor = this.actors[reader.index];
      if (actor) actor.reader?.send({ type: 'rows.arrived', rows });
      else this.launchEarly(reader);
    }
    if (node === this.flow.result) this.owner.handle({ type: 'body.offered', rows });
  }

  settleNode({ child: { node }, outcome }: NodeEnded): void {
    if (!this.settled[node.index]) this.settle(node, outcome);
  }

  dropBranch({ child: { node, path, settings }, outcome: cause }: NodeFailed): void {
    const { failure, letters } = cause;
    this.owner.setup.run.journal.abandonInside(path, letters);
    // A union that fell short has no letters but those of its branches, whose own losses name them.
    const isShortUnion = this.rulesOf(node.kind).takesBranch && failure.causes;
    const loss = { path, kind: 'branch', count: 1, failure, letters: isShortUnion ? [] : letters } as const;
    this.settle(node, { type: 'lost', cause, absorbedUnder: settings, losses: [loss] });
  }

  keepFailure({ outcome }: NodeFailed): void {
    const first = outcome.halts && !this.failure?.halts ? outcome : (this.failure ?? outcome);
    this.failure = { ...first, value: undefined, letters: joinRanges([this.failure?.letters ?? [], outcome.letters]) };
  }

  loseNode({ child, outcome: cause }: NodeFailed): void {
    this.settle(child.node, { type: 'lost', cause, absorbedUnder: undefined, losses: cause.losses });
  }

  stopAllButReaders({ child: { node, path }, outcome: cause }: NodeFailed): void {
    this.owner.setup.run.doomedAt = path;
    const readers = node.users.filter((user) => user.uses.some((edge) => edge.node === node && edge.port === 'errors'));
    const spared = withSources([node, ...readers, ...dependentsOf(readers)]);
    const dependents = dependentsOf([node]);
    for (const other of this.body.nodes) {
      if (this.settled[other.index] || spared.has(other)) continue;
      this.stopNode(other, dependents.has(other) ? 'cancelled' : 'abandoned');
      this.settle(other, { type: 'lost', cause, absorbedUnder: undefined, losses: noLosses });
    }
    this.settle(node, { type: 'succeeded', value: cause.value, losses: cause.losses });
  }

  stopNodes(event: ScopeEvent): void {
    if (this.unsettled === 0) return;
    const reason = event.type === 'owner.stopped' ? event.reason : 'abandoned';
    const doomed = dependentsOf(this.body.nodes.filter((node) => this.settled[node.index]?.type === 'lost'));
    for (const node of this.body.nodes) {
      if (!this.settled[node.index]) this.stopNode(node, doomed.has(node) ? 'cancelled' : reason);
    }
  }

  giveResult(): void {
    const { result } = this.body;
    const value = this.read(result, edgesOf(result)[0] === result ? undefined : nothing);
    this.owner.handle({ type: 'body.succeeded', outcome: { type: 'succeeded', value, losses: this.losses() } });
  }

  giveFailure(): void {
    this.owner.handle({ type: 'body.failed', outcome: { ...(this.failure as Failed), losses: this.losses() } });
  }

  protected override recover(error: unknown): void {
    this.owner.handle({ type: 'error.thrown', error });
  }

  private get rulesOf(): RulesOf {
    return this.owner.setup.kinds.rulesOf;
  }

  private get flow(): FlowEdges {
    return flowEdgesOf(this.body, this.rulesOf);
  }

  private send(event: ScopeEvent): void {
    this.owner.setup.run.post(this, event);
  }

  /** Starts the node on the rows that have been offered, if nothing else keeps it waiting. */
  private launchEarly(node: Node): void {
    const source = this.flow.sourceOf[node.index];
    const offered = source && this.offered?.get(source);
    if (!offered || this.settled[node.index] || this.actors[node.index] || this.waits[node.index] !== 1) return;
    if (this.lossBlocking(node) || this.lacksOption(node)) return;
    const actor = this.spawn(node);
    if (!actor.reader?.mayStartEarly) return;
    const inputWith = (rows: Rows): Value | undefined =>
      this.read(node.input as Wiring, undefined, { node: source, rows });
    // This is asked at every offer, so the rows are put together only once the answer is known.
    if (!inputWith(new Rows())) return;
    this.actors[node.index] = actor;
    actor.reader.startEarly(inputWith(Rows.concat(offered)) as Value);
  }

  private lacksOption({ dynamic }: Node): boolean {
    return dynamic.some(([, source]) => 'node' in source && !this.valueAt(source));
  }

  /** The lost node, if any, that keeps `node` from running. One that no union takes comes first. */
  private lossBlocking(node: Node): Lost | undefined {
    let blocking: Lost | undefined;
    for (const { node: needed } of node.needs) {
      const outcome = this.outcomeOf(needed);
      if (outcome?.type !== 'lost') continue;
      if (!outcome.absorbedUnder) return outcome;
      if (!runsWithout(this.rulesOf(node.kind), node, needed, outcome.absorbedUnder)) blocking ??= outcome;
    }
    return blocking;
  }

  /** Undefined if a value is missing and there is no `substitute`. */
  private read(wiring: Wiring, substitute: Value | undefined, early?: { node: Node; rows: Rows }): Value | undefined {
    if ('node' in wiring) return wiring.node === early?.node ? early.rows : (this.valueAt(wiring) ?? substitute);
    const fields = new Map<string, Value>();
    for (const [name, edge] of wiring) {
      const value = this.read(edge, substitute, early);
      if (!value) return undefined;
      fields.set(name, value);
    }
    return new Fields(fields);
  }

  private spawn(node: Node): Child {
    const { owner, frame } = this;
    const { run, kinds } = owner.setup;
    // Outside calls, partitions and rounds the key is the path, and costs nothing to make or to look up.
    const isPlain = owner.path === owner.node.key && node.body.graph === owner.node.body.graph;
    const path = isPlain ? node.key : `${owner.path}/${node.name}`;
    return kinds.spawn({
      run,
      kinds,
      supervisor: this,
      owner,
      path,
      kind: node.kind as NodeKind,
      node,
      scope: this,
      frame,
    });
  }

  private stopNode(node: Node, reason: StopReason): void {
    const actor = this.actors[node.index];
    if (actor) return actor.stop(reason);
    const { journal, revision } = this.owner.setup.run;
    const past = journal.pastOf(`${this.owner.path}/${node.name}`);
    // A bystander that has not started keeps the state in which an earlier revision left it.
    const isBystander = reason === 'abandoned' && past && (past.revision < revision || isFinalState(past.state));
    if (journal.isDurable && !isBystander) this.spawn(node).stop(reason);
  }

  private settle(node: Node, outcome: Settled): void {
    this.settled[node.index] = outcome;
    this.actors[node.index] = undefined;
    this.offered?.delete(node);
    for (const waiter of node.waiters) {
      if (--(this.waits[waiter.index] as number) === 0) this.send({ type: 'node.ready', node: waiter });
      else if (this.offered) this.launchEarly(waiter);
    }
    for (const watcher of this.watchers?.get(node) ?? []) watcher();
    if (--this.unsettled === 0) this.send(nodesSettled);
  }
}

/** Whether work that does not depend on a failure inside `owner` is worth finishing: only if a replay could use it. */
export function mayLinger(owner: Child & { setup: ActorSetup }, { failure, halts }: Failed, body?: Body): boolean {
  const { run, kinds } = owner.setup;
  return (
    run.journal.isDurable && !halts && !isFatal(failure) && !takerInside<Child>(kinds.rulesOf, owner, failure, body)
  );
}
