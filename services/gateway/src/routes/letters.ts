import type { LetterFilter, Runtime } from 'spillway';
import { withEdits } from 'spillway/connectors';
import { boundedReplay, listedLetter } from '../guards/bounds.ts';
import { HttpError } from '../errors/errors.ts';
import { route, type Route } from '../route.ts';
import * as answer from '../schemas/answers.ts';
import * as request from '../schemas/requests.ts';

export const letterRoutes: readonly Route[] = [
  route({
    name: 'listLetters',
    method: 'GET',
    path: '/letters',
    summary: 'List open dead letters, those of the latest runs first',
    query: request.lettersQuery,
    answers: { 200: answer.page(answer.letter) },
    async handle({ runtime, query }) {
      const { items, next } = await runtime.deadLetters.list(query);
      return { items: items.map(listedLetter), next };
    },
  }),
  route({
    name: 'groupLetters',
    method: 'GET',
    path: '/letters/groups',
    summary: 'Count open dead letters by node and cause',
    query: request.groupsQuery,
    answers: { 200: answer.listing(answer.letterGroup) },
    handle: async ({ runtime, query }) => ({ items: await runtime.deadLetters.groups(query) }),
  }),
  route({
    name: 'getLetter',
    method: 'GET',
    path: '/letters/:id',
    summary: 'Get a dead letter, with its whole input and every failure',
    answers: { 200: answer.letter },
    handle: ({ runtime, id }) => runtime.deadLetters.get(id),
  }),
  route({
    name: 'replayLetters',
    method: 'POST',
    path: '/letters/replay',
    summary: 'Replay dead letters, and wait for their runs to end',
    body: request.replayBody,
    answers: { 200: answer.replayed },
    async handle({ runtime, body: { ids, filter, all, input: edited, ...options } }) {
      const selection = selectionOf({ ids, filter, all });
      const input = edited === undefined ? undefined : withEdits(await storedInput(runtime, selection), edited);
      return boundedReplay(await runtime.deadLetters.replay(selection, { ...options, input, value: false }));
    },
  }),
  route({
    name: 'discardLetters',
    method: 'POST',
    path: '/letters/discard',
    summary: 'Close dead letters without running them',
    body: request.discardBody,
    answers: { 200: answer.discarded },
    handle: async ({ runtime, body }) => ({ discarded: await runtime.deadLetters.discard(selectionOf(body)) }),
  }),
];

/** An empty filter is what JSON makes of `{ run: undefined }`, so it does not mean every letter. */
function selectionOf({
  ids,
  filter,
  all,
}: {
  ids?: string[];
  filter?: LetterFilter;
  all?: true;
}): string[] | LetterFilter {
  if ([ids, filter, all].filter(Boolean).length !== 1) {
    throw new HttpError('invalid', 'Say which letters with exactly one of ids, filter and all: true.');
  }
  if (filter && Object.keys(filter).length === 0) {
    throw new HttpError('invalid', 'In the body, filter is empty. For every open letter, send all: true.');
  }
  return ids ?? filter ?? {};
}

/** That of the first letter, since an edit of several is refused. */
async function storedInput({ deadLetters }: Runtime, selection: string[] | LetterFilter): Promise<unknown> {
  if (Array.isArray(selection)) return (await deadLetters.get(selection[0] ?? '')).input;
  return (await deadLetters.list({ ...selection, limit: 1 })).items[0]?.input;
}
