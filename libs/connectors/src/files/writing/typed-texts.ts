// How the text formats write the cells of a typed column.
import { cellsOf, childTypesOf, isoTime, numeralAt, numeralOf, type DataType, type Vector } from '@spillway/values';
import { toJson } from '../json/to-json.ts';
import { quoted, UnwritableValue } from '../problems.ts';

/** Gives the text of a cell that is not null. It may throw an `UnwritableValue`. */
export type TextAt = (at: number) => string;

const dayMs = 86_400_000;
const numberKinds = /^(u?int\d+|float\d+|decimal)$/;
const stringKinds = /^(text|uuid|date|time.*)$/;

export function isNumberType({ kind }: DataType): boolean {
  return numberKinds.test(kind);
}

/** Whether `textsOf` gives JSON for it. */
export function isNested(type: DataType): boolean {
  return type.kind !== 'boolean' && !isNumberType(type) && !stringKinds.test(type.kind);
}

/** Scalars have no quotes, and anything else is JSON. With `isFine`, every timestamp has all the digits of its unit. */
export function textsOf(vector: Vector, type: DataType, isFine = false): TextAt {
  const offsets = vector.offsets as Uint32Array;
  const children = childTypesOf(type).map((child, at) => jsonOf(vector.children?.[at] as Vector, child, isFine));
  const [first, second] = children as [TextAt, TextAt];
  const items = (at: number, item: TextAt): string => {
    let text = '';
    for (let place = offsets[at] as number; place < (offsets[at + 1] as number); place++)
      text += text === '' ? item(place) : `,${item(place)}`;
    return text;
  };
  const each = (cellType: DataType, write: (cell: never) => string): TextAt => {
    const cells = cellsOf(vector, cellType);
    return (at) => write(cells[at] as never);
  };
  switch (type.kind) {
    case 'list':
      return (at) => `[${items(at, first)}]`;
    case 'map':
      return stringKinds.test(type.key.kind) && type.key.kind !== 'date' && type.key.kind !== 'timestamp'
        ? (at) => `{${items(at, (place) => `${first(place)}:${second(place)}`)}}`
        : (at) => `[${items(at, (place) => `[${first(place)},${second(place)}]`)}]`;
    case 'struct': {
      const labels = type.fields.map(({ name }, place) => `${place > 0 ? ',' : ''}${toJson(name)}:`);
      return (at) => `${children.reduce((text, child, place) => text + (labels[place] as string) + child(at), '{')}}`;
    }
    case 'json':
      return each({ kind: 'text' }, type.isUntyped ? String : checkedLine);
    case 'decimal': {
      const { buffer, byteOffset, length } = vector.data as Uint8Array;
      const view = new DataView(buffer, byteOffset, length);
      return (at) => numeralAt(view, type, at);
    }
    case 'float32':
      return each(type, (float: number) => floatText(shortestOf(float)));
    case 'float64':
      return each(type, floatText);
    case 'date':
      return each({ kind: 'int32' }, dateText);
    case 'timestamp':
      return each({ kind: 'int64' }, timestampWriter(type, isFine));
    default:
      return each(type, isNested(type) ? toJson : (cell: string | number) => `${cell}`);
  }
}

/** As `textsOf`, but all is JSON, and a cell may be null. */
export function jsonOf(vector: Vector, type: DataType, isFine = false): TextAt {
  const { nulls } = vector;
  const textAt = textsOf(vector, type, isFine);
  let jsonAt = textAt;
  if (type.kind === 'text') jsonAt = (at) => toJson(textAt(at));
  else if (stringKinds.test(type.kind)) jsonAt = (at) => `"${textAt(at)}"`;
  else if (type.kind.startsWith('float')) jsonAt = (at) => quotedUnlessFinite(textAt(at));
  return nulls ? (at) => (nulls[at] ? 'null' : jsonAt(at)) : jsonAt;
}

function quotedUnlessFinite(text: string): string {
  return text === 'NaN' || text === 'Infinity' || text === '-Infinity' ? `"${text}"` : text;
}

/** Another program made this JSON. A line break in it is outside its strings. */
function checkedLine(json: string): string {
  try {
    JSON.parse(json);
  } catch {
    throw new UnwritableValue(`${quoted(json)} is not valid JSON. Correct it, or write Parquet.`);
  }
  return json.replace(/[\r\n]\s*/g, '').trim();
}

/** A whole number gets `.0`, so that its column reads back as floating-point. */
function floatText(float: number): string {
  if (!Number.isSafeInteger(float)) return numeralOf(float);
  return Object.is(float, -0) ? '-0.0' : `${float}.0`;
}

/** The powers of ten that a number holds exactly. */
const powers = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/** The number with the fewest digits that is the same float32. Rounding to 6 also finds those with fewer. */
function shortestOf(float: number): number {
  if (float === 0 || !Number.isFinite(float)) return float;
  const exponent = Math.floor(Math.log10(Math.abs(float)));
  for (let digits = exponent < -37 ? 1 : 6; digits <= 9; digits++) {
    const power = powers[digits - 1 - exponent];
    const rounded = power ? Math.round(float * power) / power : Number(float.toPrecision(digits));
    if (Math.fround(rounded) === float) return rounded;
  }
  return float;
}

function dateText(days: number): string {
  return isoTime(days * dayMs, false).slice(0, -13);
}

function timestampWriter(type: DataType & { kind: 'timestamp' }, isFine: boolean): (ticks: number | bigint) => string {
  const finerDigits = type.unit === 'micros' ? 3 : 6;
  const perMs = 10 ** finerDigits;
  const bigPerMs = BigInt(perMs);
  return (ticks) => {
    if (!isFine && typeof ticks === 'number' && Math.floor(ticks / perMs) * perMs === ticks)
      return isoTime(ticks / perMs, type.isInstant);
    const rest = ((BigInt(ticks) % bigPerMs) + bigPerMs) % bigPerMs;
    const finer = isFine || rest > 0n ? String(rest).padStart(finerDigits, '0') : '';
    const ms = Number((BigInt(ticks) - rest) / bigPerMs);
    return `${isoTime(ms, false)}${finer}${type.isInstant ? 'Z' : ''}`;
  };
}

/** Marks between groups of digits, other than a point. */
const groupMarks = /[,'’\u00a0\u202f ](?=\d{3})/g;

/** Whether the spelling of a number means the same as `own` to a reader that expects a decimal point. */
export function hasDecimalPoint(spelling: string, own: string): boolean {
  return !/[.,]/.test(spelling) || Number(ungrouped(spelling)) === Number(own);
}

function ungrouped(spelling: string): string {
  return spelling.replace(groupMarks, '').replace('−', '-');
}

/** The digits of a number's spelling, with a decimal point and no groups. `own` tells which mark is which. */
export function numeralIn(spelling: string, own: string): string {
  return ungrouped(hasDecimalPoint(spelling, own) ? spelling : spelling.replaceAll('.', '').replace(',', '.'));
}
