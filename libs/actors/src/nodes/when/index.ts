import type { KindDefinition } from '../../kernel/roles.ts';
import { WhenActor } from './actor.ts';
import { whenChart } from './chart.ts';
import { whenRules } from './rules.ts';

export const when: KindDefinition = { rules: whenRules, chart: whenChart, actor: WhenActor };
