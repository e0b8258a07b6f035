import type { Logger } from 'spillway';

/** For the submitting process, whose warnings of an outage are expected. */
export const quiet: Logger = { debug() {}, info() {}, warn() {}, error: (_fields, message) => console.error(message) };
