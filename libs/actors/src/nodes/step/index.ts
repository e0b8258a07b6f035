import type { KindDefinition } from '../../kernel/roles.ts';
import { StepActor } from './actor.ts';
import { stepChart } from './chart.ts';
import { stepRules } from './rules.ts';

export const step: KindDefinition = { rules: stepRules, chart: stepChart, actor: StepActor };
