import { fanOutChart } from '../../fan-out/chart.ts';
import type { KindDefinition } from '../../kernel/roles.ts';
import { PartitionActor } from './actor.ts';
import { partitionRules } from './rules.ts';

export const partition: KindDefinition = { rules: partitionRules, chart: fanOutChart, actor: PartitionActor };
