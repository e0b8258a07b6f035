export interface Offer {
  readonly job: number;
  readonly payload: unknown;
}

/** Asks whichever worker gets it to take some jobs. */
export interface Offers {
  readonly from: string;
  /** When it was sent: the date, and the time of the sender's steady clock. */
  readonly sentAt: number;
  readonly senderTime: number;
  readonly offers: readonly Offer[];
}

export interface OfferReply {
  readonly worker: string;
  /** The jobs that it had room for. */
  readonly taken: readonly number[];
}

export interface NumberedReport {
  readonly job: number;
  /** Lets a report be sent again after an unclear answer. */
  readonly sequence: number;
  readonly report: unknown;
}

export type PeerMessage =
  | { readonly type: 'reports'; readonly reports: readonly NumberedReport[] }
  /** After `windDown`, the job starts no more calls, and reports those under way. */
  | { readonly type: 'cancel' | 'windDown'; readonly from: string; readonly job: number }
  /** Which of these jobs, that the receiver sent or was sent, has it forgotten? */
  | { readonly type: 'stillWanted' | 'stillHeld'; readonly from: string; readonly jobs: readonly number[] };

export interface PeerReply {
  readonly forgotten: readonly number[];
}

export function senderSubject(peer: string): string {
  return `sender/${peer}`;
}

export function receiverSubject(peer: string): string {
  return `receiver/${peer}`;
}

/** Where a job is offered that no worker with room has taken, and whose run would otherwise have nothing under way. */
export function ofFullWorkers(subject: string): string {
  return `full/${subject}`;
}
