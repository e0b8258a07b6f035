import { flow } from './flow.ts';

export const core = [...flow];
