import type { Logger } from '@spillway/base';
import { connect, type ConnectionOptions, type StreamAPI } from 'nats';
import { onTestFinished } from 'vitest';
import { quiet } from './contract-kit.ts';

/** The streams, as an operator sees and edits them. */
export async function streamsAt(options: ConnectionOptions): Promise<StreamAPI> {
  const client = await connect({ ...options, reconnectTimeWait: 50 });
  onTestFinished(() => client.close());
  return (await client.jetstreamManager()).streams;
}

/** Keeps warnings and errors, each as its fields and `message`. */
export function recordingLogger(): Logger & { readonly lines: object[] } {
  const lines: object[] = [];
  const record = (fields: object, message?: string): void => void lines.push({ ...fields, message });
  return { ...quiet, warn: record, error: record, lines };
}
