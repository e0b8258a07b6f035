import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { readRows } from 'spillway/connectors';
import { describe, expect, it, onTestFinished } from 'vitest';
import { documentsIn, isProse, passagesOf, type Passage } from '../../examples/retrieve/documents.ts';
import { hashedWords } from '../../examples/retrieve/model.ts';
import { eventually, natsShells, root, runIdIn, Shell, type Started } from '../cli/shell.ts';
import { collect, gate } from '../conformance/helpers.ts';
import { schemaOf } from '../support/duckdb.ts';
import { serve } from '../support/http-server.ts';
import { startPostgres } from '../support/postgres-server.ts';

const example = (file: string): string => join(root, 'examples/retrieve', file);
const index = ['run', example('pipeline.ts'), '--output', 'passages.parquet'];

function withDocuments(shell: Shell): Shell {
  cpSync(join(root, 'docs'), join(shell.dir, 'docs'), { recursive: true });
  return shell;
}

async function passagesIn({ dir }: Shell): Promise<Passage[]> {
  const documents = await collect(documentsIn(join(dir, 'docs')));
  return documents.filter(({ text }) => isProse(text)).flatMap(passagesOf);
}

/** The texts of `all` that are left when each of `some` has been taken away once. */
function without(all: readonly string[], some: readonly string[]): string[] {
  const left = [...all];
  for (const text of some) if (left.includes(text)) left.splice(left.indexOf(text), 1);
  return left;
}

/** A metered service of embeddings. Its callers tell who they are by their keys. */
class Service {
  private calls: { caller: string; texts: string[] }[] = [];
  private holdAfter = Infinity;
  private released = gate();

  start(): Promise<string> {
    return serve((request, response) => {
      void json(request).then(async (body) => {
        const texts = (body as { input: string[] }).input;
        const caller = String(request.headers.authorization).replace('Bearer ', '');
        if (this.calls.push({ caller, texts }) > this.holdAfter) await this.released.opened;
        response.end(JSON.stringify({ data: texts.map((text, index) => ({ index, embedding: hashedWords(text) })) }));
      });
    });
  }

  /** Answers `count` more calls, and resolves with the next ones once they fill the node's concurrency. */
  holdsAfter(count: number) {
    [this.holdAfter, this.released] = [this.calls.length + count, gate()];
    return eventually(() => {
      const held = this.calls.slice(this.holdAfter);
      expect(held).toHaveLength(4);
      return held;
    });
  }

  release(): void {
    this.holdAfter = Infinity;
    this.released.open();
  }

  /** The texts that were paid for since it was last asked. */
  bill(): string[] {
    return this.calls.splice(0).flatMap(({ texts }) => texts);
  }
}

it('indexes the manual into Parquet with no account, and finds a passage there', async () => {
  const shell = withDocuments(new Shell());
  shell.write('docs/code.md', '# Code\n```js\nconsole.log("and nothing else");\n```\n');
  const passages = await passagesIn(shell);
  const wanted = passages[40] as Passage;

  expect(await shell.run(...index)).toMatchObject({ status: 0 });

  expect(passages.map(({ path }) => path)).not.toContain('code.md');
  expect(await schemaOf(join(shell.dir, 'passages.parquet'))).toEqual([
    'path VARCHAR',
    'number BIGINT',
    'text VARCHAR',
    'embedding FLOAT[]',
  ]);
  const search = ['run', example('search.ts'), '--input', 'passages.parquet', '--param', `query=${wanted.text}`];
  expect(await shell.json(...search)).toMatchObject({ value: [wanted, {}, {}] });
});

it('indexes it into pgvector, twice over, and finds a passage there', { timeout: 600_000 }, async () => {
  const postgres = await startPostgres({ pgvector: true });
  onTestFinished(() => postgres.stop());
  await postgres.sql(/```text\n([^`]+)/.exec(readFileSync(example('README.md'), 'utf8'))?.[1] as string);
  const shell = withDocuments(new Shell({ DATABASE_URL: postgres.url }));
  const passages = await passagesIn(shell);
  const wanted = passages[40] as Passage;

  for (let round = 0; round < 2; round++)
    expect(await shell.json('run', example('pipeline.ts'))).toMatchObject({ value: { written: passages.length } });

  expect(await postgres.sql('SELECT count(*)::integer FROM passages')).toEqual([{ count: passages.length }]);
  const search = ['run', example('search.ts'), '--param', `query=${wanted.text}`];
  expect(await shell.json(...search)).toMatchObject({ value: [wanted, {}, {}] });
});

describe('on three workers', () => {
  const newShell = natsShells();

  it(
    'pays again only for calls in flight at a SIGKILL, new passages and a new model',
    { timeout: 240_000 },
    async () => {
      const shell = withDocuments(newShell());
      const service = new Service();
      const env = shell.env as Record<string, string>;
      env.EMBEDDINGS_URL = await service.start();
      env.EMBEDDINGS_POOL = 'gpu';
      const startWorkers = async (): Promise<Started[]> => {
        const starting = [0, 1, 2].map((number) => {
          env.EMBEDDINGS_KEY = String(number);
          // With so few slots, no worker can make all four calls.
          return shell.worker(
            example('pipeline.ts'),
            '--pool',
            'default',
            '--pool',
            'gpu',
            '--concurrency',
            '2',
            '--lease-ms',
            '5000',
          );
        });
        return Promise.all(starting);
      };
      const expectOutput = async (): Promise<string[]> => {
        const passages = await passagesIn(shell);
        const embedded = passages.map((row) => ({ ...row, embedding: hashedWords(row.text).map(Math.fround) }));
        expect(await collect(readRows(join(shell.dir, 'passages.parquet')))).toEqual(embedded);
        return passages.map(({ text }) => text);
      };
      let workers = await startWorkers();

      const interrupted = shell.start(...index);
      await service.holdsAfter(4);
      interrupted.child.kill('SIGINT');
      const { items } = await shell.json<{ items: { id: string }[] }>('runs');
      const id = items[0]?.id as string;
      await eventually(async () => expect(await shell.json('inspect', id)).toMatchObject({ state: 'pausing' }));
      service.release();
      expect(await interrupted.ended).toMatchObject({ status: 130 });
      expect(await shell.json('inspect', id)).toMatchObject({ status: 'paused' });
      expect(shell.has('passages.parquet')).toBe(false);

      const holding = service.holdsAfter(4);
      const resumed = shell.start(...index);
      const inFlight = await holding;
      expect(new Set(inFlight.map(({ caller }) => caller)).size).toBeGreaterThan(1);
      const victims = [resumed, workers[Number(inFlight[0]?.caller)] as Started];
      for (const { child } of victims) child.kill('SIGKILL');
      await Promise.all(victims.map(({ ended }) => ended));
      service.release();
      const ended = await shell.run(...index);
      expect([ended.status, runIdIn(ended)], ended.stderr).toEqual([0, id]);
      const first = await expectOutput();
      const paidTwice = without(service.bill(), first);
      expect(paidTwice).not.toEqual([]);
      expect(
        without(
          paidTwice,
          inFlight.flatMap(({ texts }) => texts),
        ),
      ).toEqual([]);

      for (const name of ['README.md', 'CONTRIBUTING.md']) cpSync(join(root, name), join(shell.dir, 'docs', name));
      expect(await shell.run(...index)).toMatchObject({ status: 0 });
      const all = await expectOutput();
      const added = all.filter((text) => !first.includes(text));
      expect(added.length).toBeGreaterThan(10);
      expect(service.bill().sort()).toEqual(added.sort());

      for (const { child } of workers) child.kill('SIGTERM');
      await Promise.all(workers.map(({ ended }) => ended));
      env.EMBEDDINGS_MODEL = 'another';
      workers = await startWorkers();
      expect(await shell.run(...index)).toMatchObject({ status: 0 });
      const paid = service.bill();
      expect([new Set(paid), without(paid, all)]).toEqual([new Set(all), []]);
      expect(workers.map(({ child }) => child.exitCode)).toEqual([null, null, null]);
    },
  );
});
