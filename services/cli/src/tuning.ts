// How the commands set up V8. Call these late, since a changed flag voids the code cache of what loads afterwards.
import { setFlagsFromString } from 'node:v8';

export function tuneForRuns(): void {
  // With thousands of runs or rows in flight, V8 takes their objects for long-lived and makes them in the old heap, where they
  // keep rows alive long after their use.
  setFlagsFromString('--no-allocation-site-pretenuring');
}

export function tuneForOneJob(): void {
  tuneForRuns();
  // The bytes of tables count towards the next full collection, which on a small heap would come every 15 MB.
  // This lets any heap grow as far between collections as V8 lets a large one.
  setFlagsFromString('--heap-growing-percent=300');
  // Node 20 has only its slow optimiser, which would spend more on the code that runs for each chunk than it saves.
  if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=500000');
}
