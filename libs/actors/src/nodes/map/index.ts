import { fanOutChart } from '../../fan-out/chart.ts';
import type { KindDefinition } from '../../kernel/roles.ts';
import { MapActor } from './actor.ts';
import { mapBatchesRules, mapRules } from './rules.ts';

export const map: KindDefinition = { rules: mapRules, chart: fanOutChart, actor: MapActor };

export const mapBatches: KindDefinition = { rules: mapBatchesRules, chart: fanOutChart, actor: MapActor };
