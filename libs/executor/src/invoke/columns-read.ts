// A handler's text often shows all that it can read of a row. The other columns then need not be decoded for it.
import type { AnyFunction } from '@spillway/graph';

const name = String.raw`[A-Za-z_$][\w$]*`;
const opening = String.raw`^(?:async\b\s*)?(?:function\b\s*(?:${name})?\s*)?\(\s*`;
const field = String.raw`\s*${name}\s*(?::\s*${name}\s*)?`;
const takesApart = new RegExp(String.raw`${opening}\{((?:${field},)*(?:${field})?)\s*\}\s*[,)]`);
const takesWhole = new RegExp(String.raw`${opening}(${name})\s*[,)]|^(?:async\s+)?(${name})\s*=>`);
/** The ways to reach a parameter, or to name a field, that a search for its name would miss. */
const indirect = /\b(?:arguments|eval)\b|\\u/;
/** A field that is not called, since a method would get the whole row as `this`. */
const fieldRead = new RegExp(String.raw`\s*\??\.\s*(${name})(?![\w$\P{ASCII}]|[\s)]*(?:\?\.\s*)?[(\x60])`, 'uy');

const known = new WeakMap<AnyFunction, ReadonlySet<string> | undefined>();

/** The only fields of its first argument that the handler can read. Undefined unless that is certain. */
export function columnsRead(handler: AnyFunction): ReadonlySet<string> | undefined {
  if (!known.has(handler)) known.set(handler, findIn(Function.prototype.toString.call(handler)));
  return known.get(handler);
}

function findIn(source: string): Set<string> | undefined {
  if (indirect.test(source)) return undefined;
  const fields = takesApart.exec(source)?.[1];
  if (fields !== undefined) return new Set(fields.split(',').flatMap((each) => /[\w$]+/.exec(each) ?? []));
  const head = takesWhole.exec(source);
  const parameter = head?.[1] ?? head?.[2];
  if (!head || !parameter) return undefined;
  const rest = source.slice(head[0].length);
  const columns = new Set<string>();
  for (const word of rest.matchAll(/[\w$]+/g)) {
    if (word[0] !== parameter) continue;
    fieldRead.lastIndex = word.index + parameter.length;
    const column = fieldRead.exec(rest)?.[1];
    if (column === undefined) return undefined;
    columns.add(column);
  }
  return columns;
}
