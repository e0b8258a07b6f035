import type { KindRules } from '../rules/kind-rules.ts';
import { assertRules } from './assert/rules.ts';
import { callRules } from './call/rules.ts';
import { captureRules } from './capture/rules.ts';
import { loopRules } from './loop/rules.ts';
import { lossesRules } from './losses/rules.ts';
import { partitionRules } from './partition/rules.ts';
import { raiseRules } from './raise/rules.ts';
import { reduceRules } from './reduce/rules.ts';
import { sourceRules } from './source/rules.ts';
import { stepRules } from './step/rules.ts';
import { timeinRules } from './timein/rules.ts';
import { unionRules } from './union/rules.ts';
import { whenRules } from './when/rules.ts';
import { joinRules, vectorJoinRules } from './join/rules.ts';
import { mapBatchesRules, mapRules } from './map/rules.ts';

const rules: Readonly<Partial<Record<string, KindRules>>> = {
  step: stepRules,
  source: sourceRules,
  reduce: reduceRules,
  assert: assertRules,
  raise: raiseRules,
  union: unionRules,
  partition: partitionRules,
  map: mapRules,
  mapBatches: mapBatchesRules,
  join: joinRules,
  vectorJoin: vectorJoinRules,
  timein: timeinRules,
  when: whenRules,
  loop: loopRules,
  capture: captureRules,
  call: callRules,
  losses: lossesRules,
};

/** For the entry of a body, and for a kind that only a newer worker has. */
const noRules: KindRules = { sideEffects: () => 'own' };

export function rulesOf(kind: string): KindRules {
  return rules[kind] ?? noRules;
}
