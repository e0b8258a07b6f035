import type { KindDefinition } from '../../kernel/roles.ts';
import { SourceActor } from './actor.ts';
import { sourceChart } from './chart.ts';
import { sourceRules } from './rules.ts';

export const source: KindDefinition = { rules: sourceRules, chart: sourceChart, actor: SourceActor };
