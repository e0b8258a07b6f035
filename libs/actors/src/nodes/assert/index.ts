import type { KindDefinition } from '../../kernel/roles.ts';
import { stepChart } from '../step/chart.ts';
import { AssertActor } from './actor.ts';
import { assertRules } from './rules.ts';

export const assert: KindDefinition = { rules: assertRules, chart: stepChart, actor: AssertActor };
