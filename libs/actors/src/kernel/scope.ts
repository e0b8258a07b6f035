import { dependentsOf, edgesOf, isBranchOf, isDegradable, withSources } from '@spillway/graph';
import type { Body, Edge, Node, Wiring } from '@spillway/graph';
import { addTo, isFatal, joinRanges, type Failure } from '@spillway/base';
import type { ActorKind } from '@spillway/history';
import { Fields, nothing, Rows, type Value } from '@spillway/values';
import type { Absorber, Actor, StopReason, Supervisor } from './actor.ts';
import type { Frame } from './frame.ts';
import type { Message } from './mailbox.ts';
import { noLosses, type Failed, type Loss, type Lost, type Outcome, type Succeeded } from './outcome.ts';
import { ignoresBranches } from '../nodes/tolerance.ts';

type Settled = Succeeded | Lost;

const skipped: Succeeded = { type: 'succeeded', value: undefined, losses: noLosses };

/** Supervises the nodes of one body for the actor that owns it: starts each when it is ready, and sees to its failure. */
export class Scope implements Supervisor {
  private readonly settled: (Settled | undefined)[];
  private readonly actors: (Actor | undefined)[];
  private readonly waits: number[];
  private unsettled: number;
  private watchers: Map<Node, (() => void)[]> | undefined;
  /** The first failure that nothing here absorbed. */
  private failed: Failed | undefined;
  /** While a capture is failing the run: the nodes that may still finish. */
  private spared: ReadonlySet<Node> | undefined;
  private isOver = false;

  constructor(
    private readonly owner: Actor,
    private readonly body: Body,
    private readonly frame: Frame,
    /** The scope of the body around this one. */
    private readonly outer: Scope | undefined,
    private readonly done: (outcome: Succeeded | Failed) => void,
  ) {
    this.waits = body.nodes.map((node) => node.waits);
    this.unsettled = body.nodes.length;
    this.settled = new Array<undefined>(this.unsettled);
    this.actors = new Array<undefined>(this.unsettled);
  }

  /** What the body reads from outside must have succeeded. */
  start(entry: Value | undefined): void {
    if (this.unsettled === 0) return this.tell(() => this.finish());
    for (const node of this.body.nodes) {
      if (node.kind === 'entry') this.settle(node, { type: 'succeeded', value: entry, losses: noLosses });
      else if (node.waits === 0) this.tell(() => this.launch(node));
    }
  }

  stop(reason: StopReason): void {
    if (this.isOver) return;
    this.isOver = true;
    if (this.unsettled === 0) return;
    const doomed = dependentsOf(this.body.nodes.filter((node) => this.settled[node.index]?.type === 'lost'));
    for (const node of this.body.nodes) {
      if (!this.settled[node.index]) this.stopNode(node, doomed.has(node) ? 'cancelled' : reason);
    }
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

  /** Undefined if it was skipped or lost, or has not settled. */
  valueAt({ node, port }: Edge): Value | undefined {
    const outcome = this.outcomeOf(node);
    const value = outcome?.type === 'succeeded' ? outcome.value : undefined;
    return port === undefined ? value : (value as Fields | undefined)?.fields.get(port);
  }

  /** Each value, or else why there is none. */
  glance(edges: readonly Edge[]): (Value | string)[] {
    return edges.map((edge) => this.valueAt(edge) ?? this.outcomeOf(edge.node)?.type ?? 'unsettled');
  }

  /** Calls back, perhaps at once, when all of `edges` have succeeded, or with the first that is lost. */
  whenReady(edges: readonly Edge[], callback: (lost: Lost | undefined) => void): void {
    const outcomes = edges.map((edge) => this.outcomeOf(edge.node));
    const lost = outcomes.find((outcome) => outcome?.type === 'lost');
    const awaited = edges[outcomes.indexOf(undefined)]?.node;
    if (lost || !awaited) return callback(lost);
    this.watch(awaited, () => this.whenReady(edges, callback));
  }

  absorberOf(child: Actor, failure: Failure): Absorber | undefined {
    return this.unionTakes(child, failure) ? 'union' : this.owner.absorberInside(failure);
  }

  hear(child: Actor, outcome: Outcome): void {
    this.tell(() => {
      if (this.settled[child.node.index]) return;
      if (outcome.type === 'failed') this.hearFailure(child, outcome);
      else this.settle(child.node, outcome.type === 'lost' ? { ...outcome, losses: noLosses } : outcome);
    });
  }

  receive(message: Message): void {
    if (!this.isOver) this.owner.receive(message);
  }

  private tell(message: Message): void {
    this.owner.run.post(this, message);
  }

  /** Calls back when a node of this body, or of one around it, settles. */
  private watch(node: Node, callback: () => void): void {
    if (node.body !== this.body) return this.outer?.watch(node, callback);
    addTo((this.watchers ??= new Map<Node, (() => void)[]>()), node, callback);
  }

  private launch(node: Node): void {
    if (this.settled[node.index]) return;
    // A timein or a choice can end before what its other side reads, whose losses would then count only by chance.
    const late = node.kind === 'losses' && [...withSources([node])].find((n) => n !== node && !this.outcomeOf(n));
    if (late) return this.watch(late, () => this.tell(() => this.launch(node)));
    const lost = this.lossBlocking(node);
    if (lost) {
      this.stopNode(node, 'cancelled');
      return this.settle(node, { ...lost, losses: noLosses });
    }
    const actor = this.spawn(node);
    const isTolerant = node.kind === 'union' || node.kind === 'losses';
    const input = node.input && this.read(node.input, isTolerant ? new Rows() : undefined);
    const lacksOption = node.dynamic.some(([, source]) => 'node' in source && !this.valueAt(source));
    if (lacksOption || (node.input && !input)) {
      actor.skip();
      return this.settle(node, skipped);
    }
    this.actors[node.index] = actor;
    actor.start(input);
  }

  /** The lost node, if any, that keeps `node` from running. One that no union takes comes first. */
  private lossBlocking(node: Node): Lost | undefined {
    let blocking: Lost | undefined;
    for (const { node: needed } of node.needs) {
      const outcome = this.outcomeOf(needed);
      if (outcome?.type !== 'lost') continue;
      if (!outcome.absorbedUnder) return outcome;
      const isSpare =
        node.kind === 'losses' || (isBranchOf(needed, node) && ignoresBranches(node.options, outcome.absorbedUnder));
      if (!isSpare) blocking ??= outcome;
    }
    return blocking;
  }

  /** Undefined if a value is missing and there is no `substitute`. */
  private read(wiring: Wiring, substitute: Value | undefined): Value | undefined {
    if ('node' in wiring) return this.valueAt(wiring) ?? substitute;
    const fields = new Map<string, Value>();
    for (const [name, edge] of wiring) {
      const value = this.valueAt(edge) ?? substitute;
      if (!value) return undefined;
      fields.set(name, value);
    }
    return new Fields(fields);
  }

  private spawn(node: Node): Actor {
    const { run, path } = this.owner;
    const kind = node.kind as ActorKind;
    return run.spawn({
      run,
      supervisor: this,
      // Outside calls, partitions and rounds the key is the path, and costs nothing to make or to look up.
      path:
        path === this.owner.node.key && node.body.graph === this.owner.node.body.graph
          ? node.key
          : `${path}/${node.name}`,
      kind,
      node,
      scope: this,
      frame: this.frame,
    });
  }

  private stopNode(node: Node, reason: StopReason): void {
    const actor = this.actors[node.index];
    if (actor) return actor.stop(reason);
    const { ledger } = this.owner.run;
    // A bystander that has not started keeps the state in which an earlier revision left it.
    if (!ledger || (reason === 'abandoned' && ledger.history.actors.has(`${this.owner.path}/${node.name}`))) return;
    this.spawn(node).stop(reason);
  }

  private unionTakes({ node, frame }: Actor, failure: Failure): boolean {
    return !isFatal(failure) && isDegradable(node, (union) => ignoresBranches(union.options, frame.settings));
  }

  private hearFailure(child: Actor, cause: Failed): void {
    const { node, run, path } = child;
    const { failure, letters } = cause;
    if (!cause.halts && this.unionTakes(child, failure)) {
      run.ledger?.abandonInside(path, letters);
      // A union that fell short has no letters but those of its branches, whose own losses name them.
      const loss = {
        path,
        kind: 'branch',
        count: 1,
        failure,
        letters: node.kind === 'union' && failure.causes ? [] : letters,
      } as const;
      return this.settle(node, {
        type: 'lost',
        cause,
        absorbedUnder: child.frame.settings,
        losses: [loss],
      });
    }
    const first = cause.halts && !this.failed?.halts ? cause : (this.failed ?? cause);
    this.failed = { ...first, value: undefined, letters: joinRanges([this.failed?.letters ?? [], letters]) };
    if (cause.value) return this.haltAfterReaders(child, cause);
    this.settle(node, { type: 'lost', cause, absorbedUnder: undefined, losses: cause.losses });
    if (!this.spared && !mayLinger(this.owner, cause)) this.finish();
  }

  /** Only what reads the capture's errors goes on. */
  private haltAfterReaders({ node, run, path }: Actor, cause: Failed): void {
    run.doomedAt = path;
    const readers = node.users.filter((user) => user.uses.some((edge) => edge.node === node && edge.port === 'errors'));
    this.spared = withSources([node, ...readers, ...dependentsOf(readers)]);
    const dependents = dependentsOf([node]);
    for (const other of this.body.nodes) {
      if (this.settled[other.index] || this.spared.has(other)) continue;
      this.stopNode(other, dependents.has(other) ? 'cancelled' : 'abandoned');
      this.settle(other, { type: 'lost', cause, absorbedUnder: undefined, losses: noLosses });
    }
    this.settle(node, { type: 'succeeded', value: cause.value, losses: cause.losses });
  }

  private settle(node: Node, outcome: Settled): void {
    this.settled[node.index] = outcome;
    this.actors[node.index] = undefined;
    for (const waiter of node.waiters) {
      if (--(this.waits[waiter.index] as number) === 0) this.tell(() => this.launch(waiter));
    }
    for (const watcher of this.watchers?.get(node) ?? []) this.tell(watcher);
    if (--this.unsettled === 0) this.tell(() => this.finish());
  }

  private finish(): void {
    this.stop('abandoned');
    const losses = this.losses();
    if (this.failed) return this.done({ ...this.failed, losses });
    const { result } = this.body;
    this.done({
      type: 'succeeded',
      value: this.read(result, edgesOf(result)[0] === result ? undefined : nothing),
      losses,
    });
  }
}

/** Whether work that does not depend on a failure inside `owner` is worth finishing: only if a replay could use it. */
export function mayLinger(owner: Actor, { failure, halts }: Failed): boolean {
  return owner.run.ledger !== undefined && !halts && !isFatal(failure) && !owner.absorberInside(failure);
}
