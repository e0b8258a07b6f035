import { delayed } from './delayed.ts';
import { flow } from './flow.ts';

export const core = [...flow, ...delayed];
