import { createHash } from 'node:crypto';
import type { IndexName } from '@spillway/engine';

export type StreamKind = 'logs' | 'queues' | 'blobs' | IndexName;

export interface Stream {
  readonly name: string;
  /** What its subjects start with, final dot included. */
  readonly prefix: string;
}

const PLAIN = /^[\w\-/:]+$/;

/** Any text as one subject token, with no wildcard, dot or space. */
export function tokenOf(name: string): string {
  if (PLAIN.test(name)) return name;
  return name.replace(/[^\w\-/:]+/g, (run) => Buffer.from(run).toString('hex').replace(/../g, '%$&'));
}

export function nameOf(token: string): string {
  return decodeURIComponent(token);
}

/** Streams and consumers become directories on the server, so their names are short and do not rely on case. */
export function labelOf(name: string): string {
  if (/^[a-z0-9-]{1,32}$/.test(name)) return name;
  const readable = name.replace(/[^A-Za-z0-9]+/g, '-').slice(0, 15);
  return `${readable}_${createHash('sha256').update(name).digest('hex').slice(0, 24)}`;
}

/** Where one namespace lives on the server. */
export class Names {
  readonly #label: string;

  constructor(namespace: string) {
    this.#label = labelOf(namespace);
  }

  prefix(kind: StreamKind | 'bus' | 'presence'): string {
    return `spillway.${this.#label}.${kind}.`;
  }

  stream(kind: StreamKind): Stream {
    return { name: `spillway_${this.#label}_${kind}`, prefix: this.prefix(kind) };
  }
}
