import { fanOutChart } from '../../fan-out/chart.ts';
import type { KindDefinition } from '../../kernel/roles.ts';
import { JoinActor } from './actor.ts';
import { joinRules, vectorJoinRules } from './rules.ts';

export const join: KindDefinition = { rules: joinRules, chart: fanOutChart, actor: JoinActor };

export const vectorJoin: KindDefinition = { rules: vectorJoinRules, chart: fanOutChart, actor: JoinActor };
