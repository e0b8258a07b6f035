import { decodeMessage, type Logs } from '@spillway/engine';

/** A record of a log that a process has written or read, and builds on. */
export interface Tip {
  readonly sequence: number;
  readonly write: string;
}

/** False if the store has lost the record. Its sequence alone does not tell: a store that is replaced uses that again. */
export async function isStored(logs: Logs, log: string, tip: Tip): Promise<boolean> {
  for await (const record of logs.read(log, tip.sequence - 1))
    return (
      record.sequence === tip.sequence &&
      (decodeMessage(record.bytes, `A record of ${log}`) as Partial<Tip>).write === tip.write
    );
  return false;
}
