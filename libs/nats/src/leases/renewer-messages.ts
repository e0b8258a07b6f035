import type { MessagePort } from 'node:worker_threads';
import type { CredentialFile } from '../connection/credentials.ts';
import type { LeasePage } from './lease-table.ts';
import type { ParsedConnection } from '../connection/urls.ts';

export interface LeaseRenewerData {
  readonly options: ParsedConnection;
  readonly credentialFile: CredentialFile | undefined;
  /** For an authenticator that only the main thread can call: a nonce goes out, and `signal` marks each answer. */
  readonly signer: { readonly port: MessagePort; readonly signal: Int32Array } | undefined;
  /** The makings of the `Pulse`, and the subject to which word of each beat is sent. */
  readonly pulse: { readonly mostUnheard: number; readonly cells: Int32Array; readonly subject: string };
  readonly renewEveryMs: number;
  readonly stuckMs: number;
}

export type LeaseRenewerOrder =
  | { readonly kind: 'renew'; readonly page: LeasePage }
  /** Answers requests to `subject` with `bytes`. A later order with the same key replaces it. */
  | { readonly kind: 'answer'; readonly key: string; readonly subject: string; readonly bytes: Uint8Array }
  | { readonly kind: 'leave' }
  /** Sends `id` back once the server has seen the earlier orders. */
  | { readonly kind: 'confirm'; readonly id: number };
