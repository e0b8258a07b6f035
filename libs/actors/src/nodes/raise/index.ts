import type { KindDefinition } from '../../kernel/roles.ts';
import { stepChart } from '../step/chart.ts';
import { RaiseActor } from './actor.ts';
import { raiseRules } from './rules.ts';

export const raise: KindDefinition = { rules: raiseRules, chart: stepChart, actor: RaiseActor };
