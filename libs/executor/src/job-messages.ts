/** Asks whichever worker gets it to take a job. */
export interface Offer {
  readonly from: string;
  readonly job: number;
  readonly sentAt: number;
  readonly payload: unknown;
}

/** Absent `worker` means no room. */
export interface OfferReply {
  readonly worker?: string;
}

export type PeerMessage =
  /** `sequence` lets a report be sent again after an unclear answer. */
  | { readonly type: 'report'; readonly job: number; readonly sequence: number; readonly report: unknown }
  | { readonly type: 'cancel'; readonly from: string; readonly job: number }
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
