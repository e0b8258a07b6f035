import type { Body, Edge, Graph, Node } from '@spillway/graph';
import type { Params } from '@spillway/history';
import { longestUnder } from './attempts.ts';
import { configure, mayHang, paramsInside, someTime, type Configured, type Premises } from './configure.ts';
import type { WorstCase } from './explanation.ts';
import { timedOut } from './supposed.ts';

const instant: WorstCase = { ms: 0 };

function msOf(time: WorstCase): number {
  return time.ms ?? Infinity;
}

function sum(a: WorstCase, b: WorstCase): WorstCase {
  if (a.ms === undefined) return a;
  return b.ms === undefined ? b : { ms: a.ms + b.ms };
}

function longest(times: Iterable<WorstCase>): WorstCase {
  let found = instant;
  for (const time of times) if (msOf(time) > msOf(found)) found = time;
  return found;
}

export function capped(time: WorstCase, ms: number): WorstCase {
  return ms < Math.min(someTime, msOf(time)) ? { ms } : time;
}

/** Upper bounds on how long nodes and pipelines take. Each body is worked out once for each set of params. */
export class Durations {
  private readonly known = new Map<Body, Map<string, WorstCase>>();

  constructor(private readonly premises: Premises) {}

  ofPipeline(graph: Graph, params: Params): WorstCase {
    return this.ofBody(graph.body, paramsInside(graph, params));
  }

  /** From when it starts. `waitFor` gives how much later than that the inputs of one of its bodies can be ready. */
  ofNode(configured: Configured, waitFor: (body: Body) => WorstCase = () => instant): WorstCase {
    return capped(this.ofWork(configured, waitFor), configured.deadlineMs);
  }

  private ofWork(configured: Configured, waitFor: (body: Body) => WorstCase): WorstCase {
    const { node, rules, params, options, callee, unknown, timeoutMs, timeinMs } = configured;
    const unbounded = (why: string): WorstCase => ({ unbounded: `${node.key} ${why}` });
    const side = (body: Body): WorstCase => this.ofBody(body, params);
    const [first, second] = node.bodies as [Body, Body];
    if (rules.units) return unbounded('has any number of rows, and no deadlineMs');
    if (rules.primaryLimits) {
      const givenUp = sum(waitFor(first), capped(side(first), timeinMs));
      return sum(longest([givenUp, waitFor(second)]), side(second));
    }
    if (rules.rounds) {
      const times = rules.rounds(options);
      const round = side(first);
      if (round.ms === undefined) return round;
      return times < Infinity ? { ms: round.ms * times } : unbounded('has any number of rounds, and no deadlineMs');
    }
    if (node.bodies.length > 0) return longest(node.bodies.map((body) => sum(waitFor(body), side(body))));
    if (callee) return this.ofPipeline(callee, params);
    if (!options.async && unknown.includes('pipeline')) return unbounded('picks its pipeline at run time');
    if (!mayHang(node)) return instant;
    if (timeoutMs === Infinity) return unbounded('has no timeout');
    const ms = longestUnder(options, timedOut, timeoutMs);
    return ms < someTime ? { ms } : unbounded('has times that are known only at run time');
  }

  private ofBody(body: Body, params: Params): WorstCase {
    const byParams = this.known.get(body) ?? new Map<string, WorstCase>();
    const key = JSON.stringify(params);
    const time = byParams.get(key) ?? this.longestPath(body, params);
    this.known.set(body, byParams.set(key, time));
    return time;
  }

  private longestPath(body: Body, params: Params): WorstCase {
    const ends = new Map<Node, WorstCase>();
    const readyAt = (edges: readonly Edge[]): WorstCase => longest(edges.map(({ node }) => ends.get(node) ?? instant));
    for (const node of body.nodes) {
      const start = readyAt(node.needs);
      const waitFor = ({ imports }: Body): WorstCase => {
        const ready = readyAt(imports);
        return ready.ms === undefined ? ready : { ms: Math.max(0, ready.ms - msOf(start)) };
      };
      ends.set(node, sum(start, this.ofNode(configure(node, params, this.premises), waitFor)));
    }
    return longest(ends.values());
  }
}
