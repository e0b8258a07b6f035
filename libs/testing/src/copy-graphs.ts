import type { Body, Edge, Graph, Node, Wiring } from '@spillway/graph';

/** Copies of `graphs`, which must include all that they were handed to call, with `change` laid over each node. */
export function copyGraphs(graphs: readonly Graph[], change: (node: Node) => Partial<Node>): Map<Graph, Graph> {
  // Nodes, bodies and graphs refer to one another, so each is made at its first mention and filled in later.
  const copies = new Map<object, object>();
  const twin = <T extends Node | Body | Graph>(original: T): T => {
    if (!copies.has(original)) copies.set(original, { ...original });
    return copies.get(original) as T;
  };
  const edge = (original: Edge): Edge => ({ ...original, node: twin(original.node) });
  const wiring = (original: Wiring): Wiring =>
    'node' in original ? edge(original) : new Map([...original].map(([field, one]) => [field, edge(one)]));

  const fillNode = (node: Node): void => {
    const links: Partial<Node> = {
      body: twin(node.body),
      input: node.input && wiring(node.input),
      dynamic: node.dynamic.map(([option, source]) => [option, 'node' in source ? edge(source) : source]),
      after: node.after.map(edge),
      needs: node.needs.map(edge),
      uses: node.uses.map(edge),
      users: node.users.map(twin),
      waiters: node.waiters.map(twin),
      bodies: node.bodies.map(fillBody),
      callee: node.callee && twin(node.callee),
    };
    Object.assign(twin(node), links, change(node));
  };
  const fillBody = (body: Body): Body => {
    body.nodes.forEach(fillNode);
    const links: Body = {
      parent: body.parent && twin(body.parent),
      side: body.side,
      graph: twin(body.graph),
      nodes: body.nodes.map(twin),
      result: wiring(body.result),
      imports: body.imports.map(edge),
    };
    return Object.assign(twin(body), links);
  };
  const fillGraph = (graph: Graph): Graph => {
    const nodes = new Map([...graph.nodes].map(([key, node]) => [key, twin(node)]));
    return Object.assign(twin(graph), { nodes, uses: () => graph.uses().map(twin), body: fillBody(graph.body) });
  };
  return new Map(graphs.map((graph) => [graph, fillGraph(graph)]));
}
