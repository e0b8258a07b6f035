import type { StreamConfig, StreamInfo } from 'nats';
import { isOlder, Version } from '../connection/versions.ts';

/**
 * A stream's capacity is its `max_bytes` only where the server cannot delete anything to enforce that. Elsewhere it is
 * noted in the stream's description, and each process keeps to it with a `Quota`.
 */
export type Limit = Pick<StreamConfig, 'max_bytes' | 'description'>;

const NOTE = / ?Spillway keeps this stream within (\d+) bytes\./;

/** In bytes, or -1 if it has none. */
export function capacityOf(limit: Limit): number {
  return Number(NOTE.exec(limit.description ?? '')?.[1] ?? limit.max_bytes);
}

export function isNoted(limit: Limit): boolean {
  return NOTE.test(limit.description ?? '');
}

/** The settings that give a stream this capacity. */
export function limitFor(capacity: number, replicas: number, version: string, stream: StreamInfo): Limit {
  const description = stream.config.description?.replace(NOTE, '') || undefined;
  if (capacity < 0 || canEnforce(capacity, replicas, version, stream)) return { max_bytes: capacity, description };
  const note = `Spillway keeps this stream within ${capacity} bytes.`;
  return { max_bytes: -1, description: description ? `${description} ${note}` : note };
}

function canEnforce(capacity: number, replicas: number, version: string, { config, state }: StreamInfo): boolean {
  if (isOlder(version, Version.keepsAtLimit)) return false;
  if (!isOlder(version, Version.lowersReplicated) || replicas === 1 || state.last_seq === 0) return true;
  return config.max_bytes > 0 && capacity >= Math.max(config.max_bytes, state.bytes);
}
