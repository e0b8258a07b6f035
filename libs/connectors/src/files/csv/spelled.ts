import { cellsOf, usualSpelling, type Column, type Vector } from '@spillway/values';
import type { TextAt } from '../writing/typed-texts.ts';

/** How a CSV file spelled each cell, given the usual text of those that are not null. Null where that is the usual way. */
export function spellingsIn({ spelling, vector }: Column, usualAt: TextAt): (at: number) => string | null {
  const { nulls } = vector as Vector;
  if (!spelling || spelling === usualSpelling) return () => null;
  if (typeof spelling === 'string') return (at) => (nulls?.[at] ? null : inLayout(spelling, usualAt(at)));
  const texts = cellsOf(spelling, { kind: 'text' }) as (string | null)[];
  return (at) => {
    const text = texts[at] as string | null;
    if (text?.[0] !== '#' || nulls?.[at]) return text;
    return text === usualSpelling ? null : inLayout(text, usualAt(at));
  };
}

/** Layouts differ from the usual text only in the mark before the time, the number of digits and the zone. */
function inLayout(layout: string, usual: string): string {
  const end = layout.lastIndexOf('#') + 1;
  const time = usual.slice(11, Math.min(end, usual.endsWith('Z') ? usual.length - 1 : end));
  return usual.slice(0, 10) + layout.charAt(10) + time.padEnd(end - 11, '0') + layout.slice(end);
}
