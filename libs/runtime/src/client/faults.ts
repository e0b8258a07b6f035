import { problemIn, rule, show, type Rules } from '@spillway/graph';
import { defined, UsageError } from '@spillway/base';
import type { Fault } from '@spillway/history';
import { NodePaths, type Descriptions } from '../queries/node-paths.ts';
import { delay, failureKind } from '../option-rules.ts';

/** Each travels with the tasks that it reaches. */
const mostFaults = 100;

const rules: Rules = {
  path: rule.text,
  fail: failureKind,
  slowMs: delay,
  times: rule.positive,
};

/** The run's own copies, with whole paths. Throws a `UsageError` for a fault that is malformed or could never happen. */
export function checkedFaults(pipeline: string, faults: readonly Fault[], descriptions: Descriptions): Fault[] {
  if (faults.length > mostFaults)
    throw new UsageError(
      `faults: there are ${faults.length}. Give at most ${mostFaults}; a path covers all inside it.`,
    );
  if (!descriptions.get(pipeline)?.length)
    throw new UsageError(`faults: no nodes of '${pipeline}' are known here. Start a worker that has it.`);
  const paths = new NodePaths(descriptions);
  return faults.map((fault, at) => {
    const problem = problemOf(fault);
    if (problem) throw new UsageError(`faults[${at}]: ${problem}`);
    const found = paths.lookUp(pipeline, fault.path);
    if (!found) {
      const advice = paths.offer([pipeline], fault.path);
      throw new UsageError(`Cannot rehearse: '${pipeline}' has nothing at '${fault.path}'. ${advice}`);
    }
    if (paths.hasHandler(found)) return defined({ ...fault, path: found.path });
    const why = found.node?.isAsync
      ? `starts a child run, which a rehearsal does not reach. Rehearse a run of '${found.node.callee ?? 'that pipeline'}' instead.`
      : `has no handler at or under it to fail or slow down. ${paths.offer([pipeline], found.path)}`;
    throw new UsageError(`Cannot rehearse: ${found.path} ${why}`);
  });
}

function problemOf(fault: Fault): string | undefined {
  if (Object(fault) !== fault)
    return `it is ${show(fault)}. Give an object, such as { path: 'rank', fail: 'network' }.`;
  return (
    problemIn({ ...fault, path: (fault.path as string | undefined) ?? null }, rules) ??
    (fault.fail === undefined && fault.slowMs === undefined
      ? "it does nothing. Set fail to a kind, such as 'network', or set slowMs."
      : undefined)
  );
}
