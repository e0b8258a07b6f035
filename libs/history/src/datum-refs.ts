import type { ValueRef } from '@spillway/values';
import type { ActorDetail, Entry } from './entries.ts';

type Refs = (ValueRef | null | undefined)[];

/** The ids of the datums that an entry refers to. Every field of an entry that holds a value must be listed here. */
export function datumsIn(entry: Entry): number[] {
  const ids: number[] = [];
  for (const ref of refsIn(entry)) addIds(ref, ids);
  return ids;
}

function refsIn(entry: Entry): Readonly<Refs> {
  switch (entry.type) {
    case 'submitted':
      return [entry.input];
    case 'woven':
      return entry.branches;
    case 'actor':
      return refsInDetail(entry);
    case 'letters':
      return [entry.troubles, entry.input];
    case 'revision':
      return [entry.edit, entry.editedRows?.rows, ...(entry.edits ?? []).map(([, input]) => input)];
    case 'datum':
      return entry.base ? [{ slices: entry.base }] : [];
    case 'letterState':
    case 'answer':
    case 'move':
      return [];
  }
}

function refsInDetail({ edit, span, commits = [], finish }: ActorDetail): Refs {
  const refs: Refs = [edit?.value, span, finish?.value, finish?.failed?.input];
  for (const { caught } of finish?.losses ?? []) refs.push(caught);
  for (const { output, troubles, caught } of commits) refs.push(output, troubles, caught);
  return refs;
}

function addIds(ref: Refs[number], ids: number[]): void {
  if (ref === undefined || ref === null) return;
  if (typeof ref === 'number') ids.push(ref);
  else if ('fields' in ref) for (const [, field] of ref.fields) addIds(field, ids);
  else for (let at = 0; at < ref.slices.length; at += 3) ids.push(ref.slices[at] as number);
}
