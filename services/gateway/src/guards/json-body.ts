import type { IncomingHttpHeaders } from 'node:http';
import { parseJson } from 'spillway/connectors';
import { checkCost } from './body-cost.ts';
import { HttpError } from '../errors/errors.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Also of a POST with no body: a form on another site can send any type but this one. */
export function checkContentType({ 'content-type': type, 'content-encoding': encoding }: IncomingHttpHeaders): void {
  if (!/^application\/json\s*(;|$)/i.test(type ?? '')) {
    const given = type === undefined ? 'missing' : `'${type}'`;
    throw new HttpError('notJson', `The Content-Type is ${given}. Send application/json.`);
  }
  if (encoding !== undefined && encoding !== 'identity') {
    throw new HttpError('notJson', `The Content-Encoding is '${encoding}'. Send the body uncompressed.`);
  }
}

/** An empty body is an empty object. An integer too large for a number is a BigInt. */
export function parseBody(bytes: Uint8Array, maxBodyBytes: number): unknown {
  if (bytes.length === 0) return {};
  checkCost(bytes, maxBodyBytes);
  try {
    return parseJson(utf8.decode(bytes));
  } catch (error) {
    if (error instanceof SyntaxError) throw new HttpError('invalid', `The body is not JSON: ${error.message}`);
    throw new HttpError('invalid', 'The body is not UTF-8.');
  }
}

export function bodyTooLarge(maxBytes: number): HttpError {
  return new HttpError('tooLarge', `The body is over ${maxBytes} bytes. Send less, or raise --max-body-bytes.`);
}
