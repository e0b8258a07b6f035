import type { KindDefinition } from '../../kernel/roles.ts';
import { UnionActor } from './actor.ts';
import { unionChart } from './chart.ts';
import { unionRules } from './rules.ts';

export const union: KindDefinition = { rules: unionRules, chart: unionChart, actor: UnionActor };
