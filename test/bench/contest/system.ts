import { Subprocess } from '../subprocess.ts';
import { roundsOf } from './round.ts';
import { workloads, type Jobs, type Workload } from './workloads.ts';

interface Closable {
  close(): Promise<unknown>;
}

export interface Server extends Closable {
  readonly address: string;
  /** Versions, and the settings that matter. */
  readonly about: string;
}

export interface Client extends Closable {
  run(job: keyof Jobs, input: Jobs[keyof Jobs], durable: boolean): Promise<unknown>;
}

export interface System {
  serve(): Promise<Server>;
  /** Called in a process of its own. Left out where the client does the work. */
  work?: ((address: string) => Promise<Closable>) | undefined;
  connect(address: string): Promise<Client>;
}

export interface Orders {
  readonly workload: string;
  readonly variant?: string | undefined;
  /** Given to the worker only. */
  readonly address?: string;
}

const patienceMs = 60_000;

/** The main function of a system's program. As the client, it starts the server, and itself again as the worker. */
export async function play(systemOf: (variant?: string) => System): Promise<void> {
  const [, program = '', text = ''] = process.argv;
  const orders = JSON.parse(text) as Orders;
  const system = systemOf(orders.variant);
  const opened: Closable[] = [];
  const opening = async <T extends Closable>(open: Promise<T>) => (opened.unshift(await open), open);
  let isLeaving = false;
  async function leave(error?: unknown): Promise<void> {
    if (isLeaving) return;
    isLeaving = true;
    if (error) console.error(error);
    for (const part of opened) await part.close().catch(console.error);
    process.exit(error ? 1 : 0);
  }
  async function startWorker(address: string): Promise<Closable> {
    const worker = new Subprocess(program, { ...orders, address });
    await worker.answer();
    void worker.exited.then(leave);
    return { close: () => worker.release() };
  }
  process.once('disconnect', () => void leave()).on('uncaughtException', (error) => void leave(error));

  if (orders.address && system.work) {
    await opening(system.work(orders.address));
    return void process.send?.('ready');
  }
  const watchdog = (forMs: number) => setTimeout(() => void leave(new Error('It is stuck.')), forMs + patienceMs);
  // Starting may mean fetching a server.
  let timer = watchdog(patienceMs);
  const { address, about } = await opening(system.serve());
  if (system.work) await opening(startWorker(address));
  const workload = workloads.find(({ name }) => name === orders.workload) as Workload;
  const round = roundsOf(workload, await opening(system.connect(address)));
  const reply = (message: unknown) => (clearTimeout(timer), process.send?.(message));
  process.on('message', (forMs: number) => {
    timer = watchdog(forMs);
    round(forMs).then(reply, leave);
  });
  reply(about);
}
