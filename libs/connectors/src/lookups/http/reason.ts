import { unescape } from 'node:querystring';
import { credentialsIn, looksRandom, redact, redacted } from '@spillway/failures';
import { charsetOf, decode, isHtml, readBytes } from './body.ts';
import type { JsonRequest } from './request.ts';

const readAtMostBytes = 16 * 1024;
const readWithinMs = 1000;
const longestReason = 500;

/**
 * What the body of a refusal says, as one short line; empty if it says nothing readable. Services quote what they
 * refuse, so whatever may be a credential of the `requests` is taken out. Never rejects.
 */
export async function reasonOf(response: Response, requests: readonly JsonRequest[]): Promise<string> {
  const bytes = await readBytes(response, readAtMostBytes, readWithinMs).catch(() => Buffer.alloc(0));
  const start = bytes.subarray(0, readAtMostBytes);
  // Text that is cut short or wrongly labelled still helps, with a mark for each byte that does not fit.
  let text = decode(start, charsetOf(response)) ?? (start.includes(0) ? '' : start.toString());
  if (isHtml(response)) text = text.replace(/<(script|style)\b.*?(<\/\1>|$)|<[^>]*(>|$)/gis, ' ');
  text = text.replace(/\\u([\da-f]{4})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  const line = redact(without(requests.flatMap(secretsOf), text))
    .replace(/[\s\p{Cc}\p{Cf}]+/gu, ' ')
    .trim();
  return (line.length > longestReason ? `${line.slice(0, longestReason)}…` : line).toWellFormed();
}

/** A token may also be any part of a URL that is unlike a word. Each secret is given as it is, and as a URL has it. */
function secretsOf(request: JsonRequest): string[] {
  const { pathname, searchParams } = request.url;
  const inUrl = [...pathname.split('/').map((part) => unescape(part)), ...searchParams.values()].filter(looksRandom);
  return [...credentialsIn(request), ...inUrl].flatMap((secret) => [secret, encodeURIComponent(secret.toWellFormed())]);
}

function without(secrets: readonly string[], text: string): string {
  // However a service escapes a secret, its runs of letters and digits stay as they are.
  const parts = secrets.flatMap((secret) => [secret, ...(secret.match(/[a-z\d]{6,}/gi) ?? [])]);
  const found = [...new Set(parts)].filter((part) => part.length >= 4 && text.includes(part));
  if (found.length === 0) return text;
  const patterns = found.sort((a, b) => b.length - a.length).map((part) => part.replace(/[^\w\s]/g, '\\$&'));
  return text.replace(new RegExp(patterns.join('|'), 'g'), redacted);
}
