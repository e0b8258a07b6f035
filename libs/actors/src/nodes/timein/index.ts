import type { KindDefinition } from '../../kernel/roles.ts';
import { TimeinActor } from './actor.ts';
import { timeinChart } from './chart.ts';
import { timeinRules } from './rules.ts';

export const timein: KindDefinition = { rules: timeinRules, chart: timeinChart, actor: TimeinActor };
