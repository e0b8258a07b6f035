import type { KindDefinition } from '../../kernel/roles.ts';
import { CallActor } from './actor.ts';
import { callChart } from './chart.ts';
import { callRules } from './rules.ts';

export const call: KindDefinition = { rules: callRules, chart: callChart, actor: CallActor };
