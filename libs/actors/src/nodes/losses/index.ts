import type { KindDefinition } from '../../kernel/roles.ts';
import { LossesActor } from './actor.ts';
import { lossesChart } from './chart.ts';
import { lossesRules } from './rules.ts';

export const losses: KindDefinition = { rules: lossesRules, chart: lossesChart, actor: LossesActor };
