import { UsageError } from '@spillway/base';
import { RunError, type RunOutcome } from 'spillway';
import * as v from 'valibot';
import { boundedOutcome } from '../guards/bounds.ts';
import { closeSignal } from '../response-close.ts';
import { route, type Route } from '../route.ts';
import { outcome } from '../schemas/answers.ts';
import { runBody } from '../schemas/requests.ts';

const rows = v.array(v.unknown(), 'must be an array of rows');
const body = v.strictObject({
  data: v.optional(
    v.pipe(v.record(v.string(), rows, 'must be an object of tables'), v.description('The rows of each input.')),
  ),
  ...v.pick(runBody, ['params', 'key', 'deadlineMs', 'durable']).entries,
});
const answer = v.object({ data: v.optional(rows), ...v.omit(outcome, ['value']).entries });

/** A route for each `CREATE API`. Throws a `UsageError` for a name that one of `taken` has. */
export function sqlApiRoutes(apis: Readonly<Record<string, string>>, taken: readonly Route[]): Route[] {
  return Object.entries(apis).map(([api, pipeline]) => {
    if (taken.some(({ path }) => path.split('/')[1] === api)) {
      throw new UsageError(`CREATE API ${api}: the server has a route /${api} of its own. Rename the API.`);
    }
    return route({
      name: `api-${api}`,
      method: 'POST',
      path: `/${api}`,
      summary: `Run the SQL function ${pipeline}. A run that fails is answered with 422 if its input did not fit, and otherwise 500.`,
      lane: 'runs',
      body,
      answers: { 200: answer },
      async handle({ runtime, body: { data = {}, durable = true, ...options }, reply }) {
        const signal = durable ? undefined : closeSignal(reply.raw);
        const ended = await runtime
          .run(pipeline, data, { ...options, durable, signal })
          .catch((error: unknown): RunOutcome => {
            if (!(error instanceof RunError)) throw error;
            // A caller that reads only `data` must not take a failure for an empty answer.
            const { code, path } = error.failure;
            reply.code(code === 'INPUT_MISMATCH' && path.split('/').length === 2 ? 422 : 500);
            return error.outcome;
          });
        const { value, ...rest } = boundedOutcome(ended);
        return { data: rest.failure ? undefined : (value ?? []), ...rest };
      },
    });
  });
}
