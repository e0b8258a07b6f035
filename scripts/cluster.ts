import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime, type Runtime, type RunView } from 'spillway';
import { startService } from '../examples/recommend/service.ts';
import { stoppedLater, withCleanup } from '../test/support/cleanup.ts';
import { CURRENT_RELEASE } from '../test/support/nats-binary.ts';
import { startNats } from '../test/support/nats-server.ts';
import { startProcess, type Started } from '../test/support/processes.ts';
import { dist, root } from './dist.ts';

const likedFilms = ['Alien', 'Jaws', 'Titanic', 'Toy Story', 'Pulp Fiction', 'Gladiator'];
const width = 100;

function say(line: string): void {
  console.log(`   ${line.length > width - 3 ? `${line.slice(0, width - 4)}…` : line}`);
}

/** Resolves once the run has got as far as the ranking service. */
async function ranking(client: Runtime, id: string): Promise<RunView> {
  for await (const view of client.watch(id)) if (view.children.some(({ kind }) => kind === 'timein')) return view;
  throw new Error(`Run ${id} ended before it was ranked.`);
}

// A reader that leaves early, such as `head`, must not stop the workers from being cleaned up.
process.stdout.on('error', () => {});

await withCleanup(async (defer) => {
  console.log('1. A NATS server and three workers start. If no current server is installed, one is fetched first.');
  // Offline, an older server will do for a store that is deleted at the end.
  const starting = startNats({ syncs: true, minVersion: CURRENT_RELEASE }).catch(() => startNats({ syncs: true }));
  const server = await stoppedLater(defer, starting);
  const service = await startService();
  defer(() => service.close());
  const spillway = (...args: string[]): Started => {
    const started = startProcess(process.execPath, [join(dist, 'cli.js'), ...args, '--nats', server.url], {
      cwd: root,
    });
    defer(() => (started.child.kill('SIGKILL'), started.ended));
    return started;
  };
  const workers = [1, 2, 3].map(() => spillway('worker', 'examples/recommend/pipeline.ts'));
  await Promise.all(workers.map((worker) => worker.printed(/Worker ready/, 90_000)));
  const client = await openRuntime({ nats: server.url, logger: { debug() {}, info() {}, warn() {}, error() {} } });
  defer(() => client.close());
  const pids = new Map((await client.workers()).items.map(({ id, pid }) => [id, pid]));
  const pidOf = ({ worker = '' }: RunView): number => pids.get(worker) ?? NaN;
  say(`$ spillway worker examples/recommend/pipeline.ts --nats ${server.url}`);
  say(`nats-server ${server.version}; workers ${[...pids.values()].join(', ')}`);

  console.log('\n2. Six runs of the recommend example begin. The ranking service holds their requests.');
  service.setFaults({ stalled: true });
  const params = { service: service.url, budget_ms: 600_000 };
  const runs: { liked: string; id: string; pid: number }[] = [];
  // One at a time: runs that are submitted together go to one worker.
  for (const liked of likedFilms) {
    const id = await client.submit('recommend', { liked }, { params });
    runs.push({ liked, id, pid: pidOf(await ranking(client, id)) });
  }
  const filmsOn = (pid: number | undefined): string[] =>
    runs.filter((run) => run.pid === pid).map(({ liked }) => liked);
  for (const pid of pids.values()) say(`worker ${pid}: ${filmsOn(pid).join(', ') || 'none'}`);

  const victim = workers.reduce((a, b) => (filmsOn(b.child.pid).length > filmsOn(a.child.pid).length ? b : a));
  console.log(`\n3. Worker ${victim.child.pid ?? NaN} is killed with SIGKILL. The others take its runs over.`);
  const killedAt = performance.now();
  victim.child.kill('SIGKILL');
  for (const { liked, id, pid } of runs.filter((run) => run.pid === victim.child.pid)) {
    let heir = pid;
    while ((heir = pidOf(await client.inspect(id))) === pid) await sleep(20);
    say(`${liked} goes on at worker ${heir}, ${Math.round(performance.now() - killedAt)} ms after the kill`);
  }

  console.log('\n4. The service answers, and every run ends.');
  service.setFaults({});
  const results = await Promise.all(runs.map(({ id }) => client.result<string[]>(id)));
  for (const [at, { status, value }] of results.entries())
    say(`${(runs[at]?.liked ?? '').padEnd(13)}${status}: ${value.slice(0, 3).join(' · ')}`);

  const moved = runs.find((run) => run.pid === victim.child.pid)?.id ?? '';
  console.log("\n5. In the killed worker's runs, only the work that was under way was restarted.");
  const { stdout } = await spillway('inspect', moved).ended;
  for (const line of [`$ spillway inspect ${moved}`, ...stdout.trimEnd().split('\n').slice(1)]) say(line);
  return results.every(({ status }) => status === 'succeeded') ? 0 : 1;
});
