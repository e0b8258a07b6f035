/** The oldest release of nats-server that is trusted to do each thing. */
export const Version = {
  supported: '2.9.10',
  /** Older ones go on counting purged messages against their limits, until they take no writes at all. */
  purges: '2.10.0',
  /** Older ones have no `sync_interval`. */
  syncs: '2.10.0',
  /** Older ones can accept two conflicting writes to a replicated stream. */
  replicates: '2.10.27',
  /** Older ones delete a stream's oldest messages to keep within `max_bytes`, even with `discard: new`. */
  keepsAtLimit: '2.10.27',
  /** On older ones, a replica that catches up drops whatever is over a lowered `max_bytes`. */
  lowersReplicated: '2.15.0',
} as const;

export function isOlder(version: string, than: string): boolean {
  return version.localeCompare(than, 'en', { numeric: true }) < 0;
}
