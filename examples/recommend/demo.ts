import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { openRuntime, type ActorView, type Logger, type RunOutcome, type RunResult } from 'spillway';
import { z } from 'zod';
import { recommend } from './pipeline.ts';
import { startService, type Faults } from './service.ts';

const width = 100;
const silent: Logger = { debug() {}, info() {}, warn() {}, error() {} };

const dir = await mkdtemp(join(tmpdir(), 'spillway-demo-'));
const service = await startService();
const runtime = await openRuntime({ pipelines: [recommend], dir, logger: silent });

/** The budget is generous unless a scene is about it, so that a slow machine tells the same story. */
async function scene(title: string, faults: Faults, budgetMs = 60_000): Promise<RunResult<string[]>> {
  console.log(`\n${title}`);
  service.setFaults(faults);
  return runtime.run(recommend, { liked: 'Alien' }, { params: { service: service.url, budget_ms: budgetMs } });
}

function say(line: string): void {
  const short = line.replaceAll(/\w+ http:\S+ answered/g, 'answered');
  console.log(`   ${short.length > width - 3 ? `${short.slice(0, width - 4)}…` : short}`);
}

function sayResult({ status, value }: RunOutcome): void {
  say(`${status}: ${z.array(z.string()).parse(value).join(' · ')}`);
}

async function spillway(...args: string[]): Promise<void> {
  const cli = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));
  const env = { ...process.env, SPILLWAY_DIR: dir, SPILLWAY_NATS: '', SPILLWAY_NAMESPACE: '' };
  const { stdout } = await promisify(execFile)(process.execPath, [cli, ...args], { env });
  for (const line of [`$ spillway ${args.join(' ')}`, ...stdout.trimEnd().split('\n')]) say(line);
}

function actorsIn(actor: ActorView): ActorView[] {
  return [actor, ...actor.children.flatMap(actorsIn)];
}

try {
  console.log('Films for someone who liked Alien: three sources, ranked in partitions by an HTTP service.');

  sayResult(await scene('1. All is well.', {}));

  const retried = await scene('2. The service fails once. Only that partition is retried.', { failNext: 1 });
  for (const { kind, path, attempt = 1, failure } of actorsIn(await runtime.inspect(retried.id))) {
    if (kind === 'part' && attempt > 1) say(`${path} took ${attempt} attempts: ${failure?.message ?? ''}`);
  }
  sayResult(retried);

  sayResult(await scene('3. The service hangs. After 200 ms, a local fallback ranks instead.', { stalled: true }, 200));

  const faults = { popularDown: true, reject: 'Gladiator' };
  const partial = await scene('4. One source is down and one partition is refused. The rest are merged.', faults);
  sayResult(partial);
  await spillway('inspect', partial.id);

  console.log('\n5. What was lost is kept, with its input, as dead letters.');
  for (const { path, failure, failures } of (await runtime.deadLetters.list({ run: partial.id })).items) {
    say(`${path}, attempt ${failures.length}: ${failure.message}`);
  }

  console.log('\n6. The service is mended and the letters are replayed. The same run heals.');
  service.setFaults({});
  const receivedBefore = service.filmsReceived;
  for (const healed of await runtime.deadLetters.replay({ run: partial.id })) {
    say(
      `Revision ${healed.revision} ranked only the ${service.filmsReceived - receivedBefore} films that were missing.`,
    );
    sayResult(healed);
  }
} finally {
  await runtime.close();
  await service.close();
  await rm(dir, { recursive: true, force: true });
}
