import { delayed } from './delayed.ts';
import { fairness } from './fairness.ts';
import { flow } from './flow.ts';
import { massReplay } from './mass-replay.ts';
import { takeover } from './takeover.ts';
import { wideRows } from './wide-rows.ts';

export const core = [...flow, ...fairness, ...delayed, ...wideRows, ...massReplay, ...takeover];
