export { delayBefore, type Random } from './backoff.ts';
export { decide, type Decision } from './decide.ts';
export { contradictionIn } from './policy.ts';
export type { Backoff, ErrorClass, Matcher, OnError, Policy, RetryPolicy } from './policy.ts';
export { retry } from './presets.ts';
export { quorum, type MinSuccess } from './quorum.ts';
export { defaultSettings, parseBoolean, parseNumber, resolveSettings, settingsIn, type Settings } from './settings.ts';
