import { RunError, type RunOutcome, type RunResult, type Runtime, type RunView } from 'spillway';
import * as v from 'valibot';
import { boundedOutcome } from '../guards/bounds.ts';
import { HttpError } from '../errors/errors.ts';
import { closeSignal } from '../response-close.ts';
import { route, type Route } from '../route.ts';
import * as answer from '../schemas/answers.ts';
import * as request from '../schemas/requests.ts';
import { standardHeaders } from '../server.ts';
import { streamViews } from '../view-stream.ts';

export const runRoutes: readonly Route[] = [
  route({
    name: 'run',
    method: 'POST',
    path: '/runs',
    summary: 'Run a pipeline. A run that fails is answered with 200 too: read its status.',
    lane: 'runs',
    body: request.runBody,
    answers: { 200: answer.outcome, 202: answer.submitted },
    async handle({
      runtime,
      body: { pipeline, input, wait = true, durable = true, ...options },
      reply,
      allowRehearsal,
    }) {
      if (options.faults?.length && !allowRehearsal) {
        throw new HttpError(
          'forbidden',
          'This server does not rehearse failures. Leave out faults, or start it with --allow-rehearsal.',
        );
      }
      if (wait) {
        const signal = durable ? undefined : closeSignal(reply.raw);
        return outcomeOf(runtime.run(pipeline, input, { ...options, durable, signal }));
      }
      if (!durable) {
        throw new HttpError(
          'invalid',
          'With durable: false nothing is stored, so wait cannot be false. Leave out one.',
        );
      }
      const id = await runtime.submit(pipeline, input, options);
      reply.code(202);
      return { id };
    },
  }),
  route({
    name: 'listRuns',
    method: 'GET',
    path: '/runs',
    summary: 'List durable runs, the latest first',
    query: request.runsQuery,
    answers: { 200: answer.page(answer.runSummary) },
    handle: ({ runtime, query }) => runtime.runs(query),
  }),
  route({
    name: 'inspectRun',
    method: 'GET',
    path: '/runs/:id',
    summary: "Get a run's tree of actors",
    answers: { 200: answer.runView },
    handle: ({ runtime, id }) => runtime.inspect(id),
  }),
  route({
    name: 'getResult',
    method: 'GET',
    path: '/runs/:id/result',
    summary: 'Wait for a run to end, and get its outcome',
    lane: 'runs',
    query: request.resultQuery,
    answers: { 200: v.union([answer.outcome, answer.partial]) },
    handle({ runtime, id, query: { partial, value }, reply }) {
      if (partial && value === false)
        throw new HttpError('invalid', 'partial asks for rows, and value is false. Leave out one.');
      return partial
        ? partialOf(runtime, id)
        : outcomeOf(runtime.result(id, { value, signal: closeSignal(reply.raw) }));
    },
  }),
  route({
    name: 'getTimeline',
    method: 'GET',
    path: '/runs/:id/timeline',
    summary: "Get a run's revisions, and the states that its actors went through",
    query: request.timelineQuery,
    answers: { 200: answer.timeline },
    handle: ({ runtime, id, query }) => runtime.timeline(id, query),
  }),
  route({
    name: 'watchRun',
    method: 'GET',
    path: '/runs/:id/watch',
    summary: 'Watch a run, as server-sent events',
    lane: 'streams',
    query: request.watchQuery,
    answers: { 200: v.pipe(v.string(), v.description('Events `view`, each with a RunView, and then `end`.')) },
    async handle({ runtime, id, query: { follow = false }, reply, stopping }) {
      const signal = closeSignal(reply.raw, stopping);
      const views = runtime.watch(id, { signal, follow })[Symbol.asyncIterator]();
      // Before the status is sent, so that an unknown run is a 404.
      const first = (await views.next()).value as RunView;
      const headers = { ...standardHeaders, 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' };
      await streamViews(first, views, reply.hijack().raw.writeHead(200, headers), { signal, follow });
    },
  }),
  route({
    name: 'cancelRun',
    method: 'POST',
    path: '/runs/:id/cancel',
    summary: 'Stop a run, and get its final status',
    body: v.strictObject({}),
    answers: { 200: answer.cancelled },
    handle: async ({ runtime, id }) => ({ id, status: await runtime.cancel(id) }),
  }),
  route({
    name: 'pauseRun',
    method: 'POST',
    path: '/runs/:id/pause',
    summary: "Let a run's calls finish, and start no more. The answer comes when it is paused, or has ended.",
    lane: 'runs',
    body: v.strictObject({}),
    answers: { 200: answer.standing },
    handle: async ({ runtime, id }) => ({ id, status: await runtime.pause(id) }),
  }),
  route({
    name: 'resumeRun',
    method: 'POST',
    path: '/runs/:id/resume',
    summary: 'Go on with a paused, cancelled or failed run, with all that it had finished',
    lane: 'runs',
    body: v.strictObject({}),
    answers: { 200: answer.standing },
    handle: async ({ runtime, id }) => ({ id, status: await runtime.resume(id) }),
  }),
];

async function partialOf(runtime: Runtime, id: string): Promise<v.InferOutput<typeof answer.partial>> {
  // Before the rows, so that a run which is said to have ended has given them all.
  const { status, revision } = await runtime.inspect(id);
  const value: unknown[] = [];
  for await (const row of runtime.rows(id, { partial: true })) value.push(row);
  return { id, status, revision, value };
}

async function outcomeOf(result: Promise<RunResult>): Promise<unknown> {
  const outcome = await result.catch((error: unknown): RunOutcome => {
    if (error instanceof RunError) return error.outcome;
    throw error;
  });
  return boundedOutcome(outcome);
}
