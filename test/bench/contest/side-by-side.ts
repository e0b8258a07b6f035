import { contest, shown, spillway, type Result } from './contest.ts';
import { preparePeers, type Peers } from './peers.ts';
import { workloads, type Workload } from './workloads.ts';

let prepared: Peers | undefined;
const introduced = new Set<string>();

function introduce({ name, about }: Result): void {
  if (!introduced.has(name)) console.log(`  ${name}: ${about}`);
  introduced.add(name);
}

/** A row of the table. In brackets, how many times as fast as that peer Spillway is. */
async function compare(workload: Workload): Promise<string> {
  const { durable, notDurable, isRestateLeftOut } = (prepared ??= preparePeers());
  const results = await contest(workload, [spillway('nats'), ...(workload.durable ? durable : notDurable)], 5);
  results.forEach(introduce);
  const [ours, ...theirs] = results as [Result, ...Result[]];
  const leadOver = ({ figure }: Result) => (workload.inFlight === 1 ? figure / ours.figure : ours.figure / figure);
  const lead = Math.min(...theirs.map(leadOver));
  const cell = ({ name, figure }: Result) => `${name} ${shown(workload, figure)}`;
  const verdict = lead >= workload.target ? 'holds' : 'MISSED';
  return [
    cell(ours).padEnd(18),
    ...theirs.map((peer) => `${cell(peer)} (${leadOver(peer).toFixed(2)}×)`.padEnd(33)),
    `${lead.toFixed(2)}× the best`.padStart(15),
    `target ${workload.target}×`.padEnd(10),
    workload.durable && isRestateLeftOut ? `${verdict} WITHOUT RESTATE` : verdict.padEnd(6),
    `rounds differ by up to ${Math.round((Math.max(...results.map(({ spread }) => spread)) - 1) * 100)}%`,
  ].join(' | ');
}

export const peers = workloads.map((workload) => ({
  name: `peers: ${workload.name}`,
  measure: () => compare(workload),
}));
