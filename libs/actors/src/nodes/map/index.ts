import { fanOutChart } from '../../fan-out/chart.ts';
import type { KindDefinition } from '../../kernel/roles.ts';
import { MapActor, SinkActor } from './actor.ts';
import { filterRules, flatMapRules, mapBatchesRules, mapRules, sinkRules } from './rules.ts';

export const map: KindDefinition = { rules: mapRules, chart: fanOutChart, actor: MapActor };

export const mapBatches: KindDefinition = { rules: mapBatchesRules, chart: fanOutChart, actor: MapActor };

export const filter: KindDefinition = { rules: filterRules, chart: fanOutChart, actor: MapActor };

export const flatMap: KindDefinition = { rules: flatMapRules, chart: fanOutChart, actor: MapActor };

export const sink: KindDefinition = { rules: sinkRules, chart: fanOutChart, actor: SinkActor };
