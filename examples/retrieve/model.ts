import { createHash } from 'node:crypto';
import type { Context } from 'spillway';
import { fetchJson } from 'spillway/connectors';

const { EMBEDDINGS_URL: url, EMBEDDINGS_KEY: key, EMBEDDINGS_MODEL } = process.env;

export const model = EMBEDDINGS_MODEL ?? 'hashed-words';

/** About what a service counts: four bytes of text to a token. */
export function tokensIn(texts: readonly string[]): number {
  return texts.reduce((total, text) => total + Math.ceil(Buffer.byteLength(text) / 4), 0);
}

/** Asks the service at EMBEDDINGS_URL, which must speak OpenAI's protocol. Without one, it needs no account. */
export async function embed(texts: string[], { signal }: Context): Promise<number[][]> {
  if (!url) return texts.map(hashedWords);
  const headers = key ? { authorization: `Bearer ${key}` } : undefined;
  const request = { json: { model, input: texts }, headers, signal };
  const { data } = await fetchJson<{ data: { index: number; embedding: number[] }[] }>(url, request);
  return data.sort((a, b) => a.index - b.index).map(({ embedding }) => embedding);
}

/** Stands in for a model: texts are near each other if they share words. */
export function hashedWords(text: string): number[] {
  const vector = new Array<number>(512).fill(0);
  for (const word of new Set(text.toLowerCase().match(/[\p{L}\p{N}]{4,}/gu) ?? [text])) {
    const hash = createHash('sha256').update(word).digest();
    (vector[hash.readUInt16LE() % vector.length] as number) += hash.readInt8(2) < 0 ? -1 : 1;
  }
  const length = Math.hypot(...vector) || 1;
  return vector.map((value) => value / length);
}
