import type { RuntimeOptions } from 'spillway';
import { serving } from '../api.ts';
import { bundle } from '../bundle.ts';
import { Rig, type EngineName } from '../rig.ts';
import { commandDoor, httpDoor, libraryDoor, type Door } from './doors.ts';

export interface Setup {
  readonly name: string;
  /** False where each call starts a process, so that nothing is gained by a warm-up. */
  readonly staysWarm: boolean;
  /** Opens the door on an empty store that has the pipelines of `entry`. */
  use<T>(entry: string, measure: (door: Door) => Promise<T>): Promise<T>;
}

export const engines = ['embedded', 'nats'] as const;

function library(engine: EngineName, options: RuntimeOptions = {}): Setup {
  return {
    name: ['library', engine, ...(options.placement ? [options.placement] : [])].join(', '),
    staysWarm: true,
    use: (entry, measure) =>
      Rig.use(engine, async (rig) => {
        const asWorker = { modules: [bundle(entry)], ...options };
        if (engine === 'nats') await rig.workers(1, asWorker);
        return measure(libraryDoor(await rig.client(asWorker)));
      }),
  };
}

/** On NATS the gateway is a process apart from the worker. */
const http = (engine: EngineName): Setup => ({
  name: `HTTP, ${engine}`,
  staysWarm: true,
  use: (entry, measure) =>
    Rig.use(engine, async (rig) => {
      const modules = [bundle(entry)];
      if (engine === 'nats') await rig.workers(1, { modules });
      return serving(rig, engine === 'nats' ? [] : modules, (api) => measure(httpDoor(api)));
    }),
});

/** On NATS a worker stands by, as in a cluster, and takes the child runs that outlive a command. */
const commandLine = (engine: EngineName): Setup => ({
  name: `command line, ${engine}`,
  staysWarm: false,
  use: (entry, measure) =>
    Rig.use(engine, async (rig) => {
      if (engine === 'nats') await rig.workers(1, { modules: [bundle(entry)] });
      return measure(commandDoor(rig, bundle(entry)));
    }),
});

export const librarySetups = [...engines.map((engine) => library(engine)), library('nats', { placement: 'remote' })];

export const setups = [...librarySetups, ...engines.map(http), ...engines.map(commandLine)];
