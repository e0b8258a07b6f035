import type { KindDefinition } from '../../kernel/roles.ts';
import { LoopActor } from './actor.ts';
import { loopChart } from './chart.ts';
import { loopRules } from './rules.ts';

export const loop: KindDefinition = { rules: loopRules, chart: loopChart, actor: LoopActor };
