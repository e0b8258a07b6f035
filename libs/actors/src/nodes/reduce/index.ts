import type { KindDefinition } from '../../kernel/roles.ts';
import { ReduceActor } from './actor.ts';
import { reduceChart } from './chart.ts';
import { reduceRules } from './rules.ts';

export const reduce: KindDefinition = { rules: reduceRules, chart: reduceChart, actor: ReduceActor };
