import type { KindDefinition } from '../../kernel/roles.ts';
import { CaptureActor } from './actor.ts';
import { captureChart } from './chart.ts';
import { captureRules } from './rules.ts';

export const capture: KindDefinition = { rules: captureRules, chart: captureChart, actor: CaptureActor };
