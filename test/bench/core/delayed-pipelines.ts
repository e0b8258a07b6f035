import { pipeline, type Ref } from 'spillway';

/** Gives how long after the date that is its input it started. */
export const late = pipeline('late', (flow, dueAt: Ref<number>) =>
  flow.step('now', dueAt, (date) => Date.now() - date),
);
