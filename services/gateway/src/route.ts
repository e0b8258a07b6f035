import type { FastifyReply } from 'fastify';
import type { Runtime } from 'spillway';
import * as v from 'valibot';
import { HttpError } from './errors/errors.ts';
import type { Lane } from './guards/traffic.ts';

export const prefix = '/api/v1';

export interface Call<Query, Body> {
  readonly runtime: Runtime;
  /** The `:id` of the path. */
  readonly id: string;
  readonly query: Query;
  readonly body: Body;
  readonly reply: FastifyReply;
  /** Aborts when the server begins to drain. */
  readonly stopping: AbortSignal;
  readonly allowRehearsal: boolean;
}

/** One operation of the API. Its schemas check the request and make the OpenAPI document. */
export interface Route<Query = unknown, Body = unknown> {
  /** The operation's id in the OpenAPI document. */
  readonly name: string;
  readonly method: 'GET' | 'POST';
  readonly path: string;
  readonly summary: string;
  /** Default `others`. A route of `streams` answers with server-sent events. */
  readonly lane?: Lane;
  readonly query?: v.GenericSchema<unknown, Query>;
  readonly body?: v.GenericSchema<unknown, Body>;
  /** By status. They describe, and are not enforced: a field that is added to the runtime is passed on. */
  readonly answers: Readonly<Record<number, v.GenericSchema>>;
  handle(call: Call<Query, Body>): unknown;
}

/** Gives `handle` the types of the schemas. */
export function route<Query, Body>(definition: Route<Query, Body>): Route {
  return definition;
}

const nothing = v.strictObject({});

/** Throws an `HttpError` that names the field and what is wrong with it. With no schema, there may be no fields. */
export function checked(part: 'query' | 'body', schema: v.GenericSchema | undefined, given: unknown): unknown {
  if (Array.isArray(given)) throw new HttpError('invalid', `The ${part} must be an object, not an array.`);
  const result = v.safeParse(schema ?? nothing, given, { abortEarly: true, message: problemOf });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const field = v.getDotPath(issue);
  throw new HttpError('invalid', `${field === null ? `The ${part}` : `In the ${part}, ${field}`} ${issue.message}.`);
}

function problemOf({ type, expected, received, input }: v.BaseIssue<unknown>): string {
  if (expected === 'never') return 'is not known here';
  if (input === undefined) return 'is missing';
  if (type === 'non_empty') return 'cannot be empty';
  return `must be ${expected ?? type}, not ${received.length > 60 ? `${received.slice(0, 60)}…` : received}`;
}
