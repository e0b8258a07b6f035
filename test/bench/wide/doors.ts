import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ActorView, Runtime } from 'spillway';
import type { Api } from '../api.ts';
import { command } from '../command.ts';
import type { Rig } from '../rig.ts';
import { clocked, type Clocked } from '../timing.ts';

interface Outcome {
  readonly id: string;
  readonly status: string;
  readonly value?: unknown;
}

/** One way into the runtime. */
export interface Door {
  /** Times itself, as a door may have to prepare the input. */
  run(pipeline: string, input: unknown): Promise<Clocked<Outcome>>;
  result(id: string): Promise<Outcome>;
  inspect(id: string): Promise<ActorView>;
  letters(run: string, limit: number): Promise<{ readonly items: readonly unknown[] }>;
  /** Replays the run's letters with the param `fixed`. */
  heal(run: string): Promise<unknown>;
}

const params = { fixed: true };

export const libraryDoor = (runtime: Runtime): Door => ({
  run: (pipeline, input) => clocked(() => runtime.run(pipeline, input)),
  result: (id) => runtime.result(id),
  inspect: (id) => runtime.inspect(id),
  letters: (run, limit) => runtime.deadLetters.list({ run, limit }),
  heal: (run) => runtime.deadLetters.replay({ run }, { params, value: false }),
});

export const httpDoor = (api: Api): Door => ({
  run: (pipeline, input) => clocked(() => api.call('/runs', { pipeline, input })),
  result: (id) => api.call(`/runs/${id}/result`),
  inspect: (id) => api.call(`/runs/${id}`),
  letters: (run, limit) => api.call(`/letters?run=${run}&limit=${limit}`),
  heal: (run) => api.call('/letters/replay', { filter: { run }, params }),
});

/** Each call is a new process, whose start is part of the time. */
export const commandDoor = (rig: Rig, module: string): Door => ({
  run(pipeline, input) {
    const file = join(rig.dir, 'input.json');
    writeFileSync(file, JSON.stringify(input));
    return clocked(() => command(rig, 'run', module, pipeline, '--input', file, '--allow-degraded'));
  },
  result: (id) => command(rig, 'result', id),
  inspect: (id) => command(rig, 'inspect', id),
  letters: (run, limit) => command(rig, 'dlq', 'list', '--letters', '--run', run, '--limit', String(limit)),
  heal: (run) => command(rig, 'dlq', 'replay', '--run', run, '--module', module, '--param', 'fixed=true'),
});
