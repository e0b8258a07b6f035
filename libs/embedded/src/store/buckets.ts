/** Everything that the store holds. Key 0 is a bucket's own record; other keys come from `Tables.newKey`. */
export const buckets = {
  /** 0: the last sequence. Sequence: the record. */
  log: (log: string): string => `l${log}`,
  /** Message id: a message that has never been delivered. */
  fresh: (queue: string): string => `q${queue}`,
  /** 0: a number that changes with each return. Message id: an envelope with the time when it is due, and its delay as the name. */
  returned: (queue: string): string => `r${queue}`,
  /** Message id: an envelope that names its queue. */
  held: (member: number): string => `h${String(member)}`,
  /** Member id: the address of its beacon. */
  members: 'm',
  /** An envelope with a member id, a worker's name and its description. */
  workers: 'w',
  /** An envelope with the time of sending, on the monotonic clock, and the subject. */
  broadcasts: 'b',
  /** Position: an envelope that names the key. */
  index: (index: string): string => `i${index}`,
  /** 0: the key's position. */
  indexKey: (index: string, key: string): string => `k${index}/${key}`,
  /** 0: the bytes that the owner's blobs take. */
  blobBytes: (owner: string): string => `o${owner}`,
  /** In LMDB, stands for a bucket whose name is too long for a key. */
  hashed: (hash: string): string => `#${hash}`,
} as const;

/** What a bucket has under its positive keys: the caller's bytes, those in an envelope, or the engine's own data. */
export function contentOf(bucket: string): 'bytes' | 'envelope' | 'own' {
  if (/^[lq]/.test(bucket)) return 'bytes';
  return /^[rhi]/.test(bucket) ? 'envelope' : 'own';
}

/**
 * Whether a write must be on disk before anyone hears of it: one to a log or an index, or a new message. The rest is
 * bookkeeping, and without it a message is at worst delivered again.
 */
export function mustLast(bucket: string, key: number, isRemoval: boolean): boolean {
  return bucket.startsWith('q') ? key > 0 && !isRemoval : /^[lik]/.test(bucket);
}
