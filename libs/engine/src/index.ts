export { EngineError, isEngineError } from './engine.ts';
export type {
  Blobs,
  Bus,
  Consumer,
  Consumption,
  Engine,
  EngineErrorCode,
  IndexEntry,
  Indexes,
  IndexName,
  Lease,
  Liveness,
  LogRecord,
  Logs,
  Presence,
  Queues,
  Receiver,
  StoreClock,
  Subscription,
} from './engine.ts';
export { withPieces } from './pieces.ts';
export { formatVersion } from './message.ts';
export {
  checksumBytes,
  damageError,
  endWithChecksum,
  passOverDamage,
  withChecksum,
  withoutChecksum,
} from './damage.ts';
export { decodeMessage, decodeReplaceable, encodeMessage, FormatError, isUnreadable } from './message.ts';
