// The plain kinds of cell: those that DuckDB reads as we do. All cells of a kind have the same effect on a survey.
import { isRounded, readIso, usualSpelling } from '@spillway/values';

export interface Kind {
  readonly family: 'number' | 'time' | 'boolean';
  /** The cell of this kind that asks most of a survey. */
  readonly example: string;
  /**
   * Matches most cells of the kind, and no others. Patterns are strung together, so no cell may match two of them, or one in
   * two ways: each such cell would double the time that it takes to find a mismatch.
   */
  readonly pattern: string;
  /** The rule that spells each such cell, in a column of the type `spelledIn`. */
  readonly spelling?: string | undefined;
  readonly spelledIn?: string;
}

const whole = '-?(?:0|[1-9]\\d{0,14})';
/** A double holds any 15 digits. */
const isShort = '(?![-+.e\\d]{17})';
const usualFraction = `(?!-?0\\.0{6})${whole}\\.(?:0|\\d*[1-9])`;
const otherFraction = `(?!${usualFraction}(?![e\\d]))${whole}(?:\\.\\d+|(?:\\.\\d+)?e[-+]\\d\\d)`;
/** Any but 29 February. */
const day =
  '\\d\\d\\d\\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)';
const clock = '(?:[01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d';
const offset = '[-+](?:0\\d|1[0-4])(?::[0-5]\\d)?';

const usualIn = (spelledIn: string): Partial<Kind> => ({ spelledIn, spelling: usualSpelling });
const matches = (pattern: string): ((text: string) => boolean) => {
  const regex = new RegExp(`^(?:${pattern})$`);
  return (text) => regex.test(text);
};

function kind(family: Kind['family'], example: string, pattern: string, rule?: Partial<Kind>): Kind {
  return { family, example, pattern, ...rule };
}

const integer = kind('number', '45322', '0|-?[1-9]\\d{0,14}', usualIn('int64'));
const long = kind('number', '9007199254740993', '-?(?:[1-9]\\d{15,17}|[1-8]\\d{18})', usualIn('int64'));
const usualFloat = kind('number', '45322.5', isShort + usualFraction, usualIn('float64'));
const otherFloat = kind('number', '45322.5', isShort + otherFraction);
const lowerBoolean = kind('boolean', 'true', 'true|false', usualIn('boolean'));
const otherBoolean = kind('boolean', 'TRUE', 'TRUE|FALSE|True|False');
const date = kind('time', '2024-01-31', day, usualIn('date'));

const byPattern = [integer, usualFloat, otherFloat, long, lowerBoolean, otherBoolean].map((own) => ({
  own,
  fits: matches(own.pattern),
}));
const [isUsualFraction, isOtherFraction] = [matches(usualFraction), matches(otherFraction)];
const isLong = matches('-?9\\d{18}');
const timeParts = new RegExp(`^\\d{4}-\\d\\d-\\d\\d(?:([T ])${clock}(?:\\.(\\d{1,6}0{0,3}))?(Z|${offset})?)?$`);
const times = new Map<string, Kind>();

export function hasPoint(own: Kind): boolean {
  return own === usualFloat || own === otherFloat;
}

/** Undefined for a cell that is of no plain kind. */
export function kindOf(text: string): Kind | undefined {
  if (text.length > 16 && isUsualFraction(text)) {
    const value = Number(text);
    return String(value) === text ? usualFloat : isRounded(text, value) ? undefined : otherFloat;
  }
  for (const { own, fits } of byPattern) if (fits(text)) return own;
  if (isOtherFraction(text)) return isRounded(text, Number(text)) ? undefined : otherFloat;
  if (isLong(text)) return BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? long : undefined;
  const [isTime, mark, fraction = '', zone = ''] = timeParts.exec(text) ?? [];
  if (!isTime || !(startsWithDay.test(text) || readIso(text))) return undefined;
  return mark ? timeKind(mark, fraction.length, /[1-9]/.test(fraction.slice(3)), zone) : date;
}

const startsWithDay = new RegExp(`^${day}`);
const utcZones = ['', 'Z', '+00', '+00:00'];

/** Each layout is a kind of its own, so that a column of one layout needs no spelling for each cell. */
function timeKind(mark: string, digits: number, isFine: boolean, zone: string): Kind {
  const isUtc = utcZones.includes(zone);
  const layout = `####-##-##${mark}##:##:##${digits > 0 ? '.' : ''}${'#'.repeat(digits)}${isUtc ? zone : '±'}`;
  const key = `${layout} ${isFine}`;
  const known = times.get(key);
  if (known) return known;
  const finer = Math.min(digits, 6) - 3;
  const fraction =
    digits <= 3
      ? '\\d'.repeat(digits)
      : `\\d{3}${isFine ? `(?!0{${finer}})\\d` : '0'}{${finer}}${'0'.repeat(digits - 3 - finer)}`;
  const zones = isUtc ? zone.replace('+', '\\+') : `(?!\\+00(?::00|(?!:)))${offset}`;
  const made = kind(
    'time',
    `2024-01-31 10:00:00${isFine ? '.000001' : ''}${zone && 'Z'}`,
    `${day}${mark}${clock}${fraction && '\\.'}${fraction}${zones}`,
    { spelledIn: 'timestamp', spelling: isUtc ? layout : undefined },
  );
  times.set(key, made);
  return made;
}
