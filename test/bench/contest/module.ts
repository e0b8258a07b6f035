import { pipelines } from '../pipelines.ts';

/** For `spillway worker`, which loads the pipelines that a module exports. */
export const [one, flaky, chain, partitions, recommend] = pipelines;
