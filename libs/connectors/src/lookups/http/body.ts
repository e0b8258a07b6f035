import { isUtf8 } from 'node:buffer';
import { TextDecoder } from 'node:util';

export function isHtml({ headers }: Response): boolean {
  return /^(text\/html|application\/xhtml)/i.test(headers.get('content-type') ?? '');
}

export function charsetOf({ headers }: Response): string {
  return /;\s*charset="?([\w.:-]{1,40})/i.exec(headers.get('content-type') ?? '')?.[1] ?? 'utf-8';
}

/** Reads the body until it ends, is longer than `maxBytes`, or has taken `withinMs`. The rest is not downloaded. */
export async function readBytes({ body }: Response, maxBytes: number, withinMs?: number): Promise<Buffer> {
  if (body === null) return Buffer.alloc(0);
  const reader = (body as ReadableStream<Uint8Array>).getReader();
  const stop = (): void => void reader.cancel().catch(() => {});
  const timer = withinMs === undefined ? undefined : setTimeout(stop, withinMs);
  const chunks: Uint8Array[] = [];
  try {
    for (let length = 0; length <= maxBytes;) {
      const { value } = await reader.read();
      if (!value) break;
      chunks.push(value);
      length += value.length;
    }
    return Buffer.concat(chunks);
  } finally {
    clearTimeout(timer);
    stop();
  }
}

/** Undefined if the charset is not known, or the bytes are not valid in it. */
export function decode(bytes: Buffer, charset: string): string | undefined {
  try {
    const decoder = new TextDecoder(encodingOf(bytes, charset), { fatal: true });
    // Without `stream`, some versions of Node read windows-1252 as Latin-1, and lose the euro sign.
    return decoder.decode(bytes, { stream: true }) + decoder.decode();
  } catch {
    return undefined;
  }
}

function encodingOf(bytes: Buffer, charset: string): string {
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  // TextDecoder takes ASCII for windows-1252, in which any byte is valid.
  if (/ascii/i.test(charset)) return 'utf-8';
  // Servers that are given no charset often state Latin-1. Real Latin-1 beyond ASCII is almost never valid UTF-8.
  return /^(iso-?8859-1|latin-?1)$/i.test(charset) && isUtf8(bytes) ? 'utf-8' : charset;
}
