import { appendFileSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { wrap, type Context } from 'spillway';
import { loadSql } from 'spillway/sql';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { filesystem } from '../../libs/sql/src/connectors/filesystem.ts';
import { root, Shell } from '../cli/shell.ts';
import { throwing, upTo } from '../conformance/helpers.ts';
import { copyTo, embeddedSite, failure, ids, rows } from './script.ts';

const create = (path: string, columns: string) =>
  `CREATE TABLE f (${columns}) WITH ('connector' = 'filesystem', 'path' = '${path}');`;

describe('an INSERT into a file', () => {
  /** A process that inserts the ids from one argument to the other. With `stall`, it stops for good as it replaces the file. */
  function writers(): (...args: string[]) => ReturnType<Shell['spawn']> {
    const shell = new Shell();
    const library = (name: string) => JSON.stringify(pathToFileURL(join(root, `dist/${name}.js`)).href);
    shell.write(
      'write.mjs',
      `import fs from 'node:fs/promises';
      import { syncBuiltinESMExports } from 'node:module';
      import { openTestRuntime } from ${library('testing')};
      import { loadSql } from ${library('sql')};
      const [from, to, stall] = process.argv.slice(2);
      if (stall) fs.rename = () => new Promise(() => (console.log('stalled'), setInterval(() => {}, 1000)));
      syncBuiltinESMExports();
      const { pipelines } = await loadSql(${JSON.stringify(`${create('f.csv', 'id INT')} INSERT INTO f SELECT get('id'); FROM f`)});
      const runtime = await openTestRuntime({ pipelines });
      let last;
      for (let id = Number(from); id < to; id++) last = await runtime.run('script', undefined, { params: { id } });
      console.log(JSON.stringify(last.value.map(({ id }) => id).sort((a, b) => a - b)));
      await runtime.close();`,
    );
    return (...args) => shell.spawn(process.execPath, ['write.mjs', ...args]);
  }

  it('loses no row to other processes, and does not wait for one that was killed', async () => {
    const write = writers();
    const killed = write('99', '100', 'stall');
    await killed.printed(/stalled/);
    const others = [write('1', '20'), write('20', '40')];
    killed.child.kill('SIGKILL');
    await Promise.all(others.map(({ ended }) => ended));

    const { stdout, stderr } = await write('40', '41').ended;

    expect(JSON.parse(stdout || expect.fail(stderr))).toEqual(upTo(40));
  });

  function opened() {
    const directory = embeddedSite().dir;
    const definition = { name: 'f', columns: { id: 'INT' }, primaryKey: undefined, options: { path: 'f.jsonl' } };
    const table = filesystem.openTable({ ...definition, directory });
    const insert = async (idempotencyKey: string, id: unknown, revision = 1) =>
      table.insert?.([{ id }], { idempotencyKey, revision, signal: new AbortController().signal } as Context);
    return { insert, path: join(directory, 'f.jsonl'), journal: join(directory, '.f.jsonl.inserts') };
  }

  it('is done once when it is called again, also if the first call failed or others came between', async () => {
    const { insert, path } = opened();

    await insert('first', 1);
    await insert('first', 1);
    await expect(insert('second', () => 2)).rejects.toThrow();
    await insert('third', 3);
    for (const [key, id] of Object.entries({ first: 1, second: 2, third: 3 })) await insert(key, id);

    expect(readFileSync(path, 'utf8')).toBe('{"id":1}\n{"id":3}\n{"id":2}\n');
  });

  it('is done when it is called again on a file that was mended by hand', async () => {
    const { insert, path } = opened();
    writeFileSync(path, '{oops\n');
    await expect(insert('first', 2)).rejects.toThrow('line 1');
    writeFileSync(path, '{"id":1}\n');
    utimesSync(path, 1, 1);

    await insert('first', 2);

    expect(readFileSync(path, 'utf8')).toBe('{"id":1}\n{"id":2}\n');
  });

  it('is not done again by a replay, however many weeks and other inserts have passed', async () => {
    const { insert, path, journal } = opened();
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    async function weeksPass(...inserted: number[]): Promise<void> {
      for (const id of inserted) {
        const { ino, mtimeNs } = statSync(path, { bigint: true });
        appendFileSync(join(journal, 'newer'), `\nfailed ${ino}-${mtimeNs} ${Date.now()};`.repeat(1000));
        vi.setSystemTime(Date.now() + 8 * 86_400_000);
        await insert(`week ${id}`, id);
      }
    }
    const written = () => readFileSync(path, 'utf8').match(/\d/g)?.join('');
    await insert('done', 1);
    await expect(insert('undone', () => 6)).rejects.toThrow();
    await weeksPass(2, 3, 4, 5);

    await insert('week 4', 4);
    for (const [key, id] of Object.entries({ done: 1, 'week 2': 2, undone: 6 })) await insert(key, id, 2);
    expect(written()).toBe('123456');

    rmSync(path);
    await insert('anew', 0);
    await weeksPass(7, 8, 9);
    await insert('done', 1, 3);
    expect(written()).toBe('07891');
  });

  it('is not taken for that of a run with the same key in another store', async () => {
    const text = `${create(join(embeddedSite().dir, 'f.csv'), 'id INT')} INSERT INTO f VALUES (1); FROM f`;

    expect([await rows(text, { key: 'daily' }), await rows(text, { key: 'daily' })]).toEqual([ids(1), ids(1, 1)]);
  });

  it('is not done again by a replay that heals what it waited for', async () => {
    const site = embeddedSite();
    let isDown = true;
    const flaky = wrap((id: number) => (isDown ? throwing()() : id), { onError: 'deadLetter' });
    const text = `${create(join(site.dir, 'f.csv'), 'id INT')} CACHE TABLE a AS SELECT flaky(1); ASSERT SELECT true;
      INSERT INTO f VALUES (1); FROM f`;
    const runtime = await site.worker((await loadSql(text, { functions: { flaky } })).pipelines);
    await runtime.run('script', undefined);
    isDown = false;

    const [healed] = await runtime.deadLetters.replay({}, { rerunSteps: true });

    expect([healed?.status, readFileSync(join(site.dir, 'f.csv'), 'utf8')]).toEqual(['succeeded', 'id\n1\n']);
  });

  it('is done for the healed rows of a partition, by a replay that may rerun steps', async () => {
    const site = embeddedSite();
    let isDown = true;
    const flaky = wrap((id: number) => (isDown && id === 2 ? throwing()() : id), { onError: 'deadLetter' });
    const text = `${create(join(site.dir, 'f.csv'), 'id INT')}
      CREATE SQL FUNCTION keep; DEFINE INPUT TABLE part (id INT); INSERT INTO f FROM part; RETURN part;
      CACHE TABLE a AS SELECT flaky(id) AS id FROM t; CALL keep(a) PARTITION BY a SIZE 1`;
    const runtime = await site.worker(
      (await loadSql(text, { functions: { flaky }, tables: { t: ids(1, 2) } })).pipelines,
    );
    await runtime.run('script', undefined);
    isDown = false;

    await runtime.deadLetters.replay({}, { rerunSteps: true });

    expect(readFileSync(join(site.dir, 'f.csv'), 'utf8')).toBe('id\n1\n2\n');
  });

  it.for(['12345678901234567.891', '9007199254740993.5'])('is refused where it would round %s', async (text) => {
    const site = embeddedSite();
    const path = join(site.dir, 'f.csv');
    writeFileSync(path, `id,other\n1,${text}\n`);

    const asDouble = `${create(path, 'id INT, other DOUBLE')} INSERT INTO f (id) VALUES (2)`;
    expect((await failure(asDouble, { site })).message).toBe(
      `${path} has ${text} in the column 'other', which an INSERT would round. Declare that column VARCHAR.`,
    );
    await rows(`${create(path, 'id INT, other VARCHAR')} INSERT INTO f (id) VALUES (2)`, { site });
    await rows(`${create(path, 'id INT')} INSERT INTO f VALUES (3)`, { site });
    expect(readFileSync(path, 'utf8')).toBe(`id,other\n1,${text}\n2,\n3,\n`);
  });

  it.for([
    ['json', '0.1234567890123456789'],
    ['jsonl', '-1e400'],
  ])('is refused where it would round a number in %s, and only there', async ([format, numeral]) => {
    const site = embeddedSite();
    const path = join(site.dir, `f.${format}`);
    const holding = (value = '') => (format === 'json' ? `[{"id":1,"x":[${value}]}]` : `{"id":1,"x":[${value}]}\n`);
    const text = `${create(path, 'id INT')} INSERT INTO f VALUES (2); FROM f`;
    writeFileSync(path, holding(numeral));

    expect((await failure(text, { site })).message).toBe(
      `${path} has ${numeral}, which an INSERT would turn into text. Put it in quotes, or INSERT into another file.`,
    );
    expect(readFileSync(path, 'utf8')).toBe(holding(numeral));
    writeFileSync(path, holding(`"\\"${numeral}", 123456789012345678901, 0.10000000000000001, 1.50, 0.0, 1e300`));
    expect(await rows(text, { site })).toEqual(ids(1, 2));
  });

  it.for(['', ', seen TIMESTAMP', ', seen DATE'])(
    'keeps the microseconds in a CSV file of (id INT%s)',
    async (more) => {
      const site = embeddedSite();
      const path = join(site.dir, 'f.csv');
      writeFileSync(path, 'id,seen\n1,2024-01-01T00:00:00.123456Z\n');

      await rows(`${create(path, `id INT${more}`)} INSERT INTO f (id) VALUES (2)`, { site });

      expect(readFileSync(path, 'utf8')).toBe('id,seen\n1,2024-01-01T00:00:00.123456Z\n2,\n');
    },
  );

  it('is refused where it would turn the times of a Parquet file into text', async () => {
    const site = embeddedSite();
    const path = join(site.dir, 'f.parquet');
    await copyTo(path, "SELECT 1 AS id, [TIMESTAMP '2024-01-01 00:00:00.000001'] AS seen");

    expect((await failure(`${create(path, 'id INT')} INSERT INTO f VALUES (2)`, { site })).message).toBe(
      `${path} has times finer than a millisecond in the column 'seen', which an INSERT would turn into text. INSERT into another file.`,
    );
  });

  it('is refused where it would remove the title of a CSV file', async () => {
    const site = embeddedSite();
    const path = join(site.dir, 'f.csv');
    const table = create(path, 'id INT');
    writeFileSync(path, '# Counted by hand\nid,n\n1,2\n');

    expect((await failure(`${table} INSERT INTO f VALUES (2)`, { site })).message).toBe(
      `${path} has lines above its header, which an INSERT would remove. Remove them, or INSERT into another file.`,
    );
    expect(await rows(`${table} FROM f`, { site })).toEqual(ids(1));
    expect(readFileSync(path, 'utf8')).toBe('# Counted by hand\nid,n\n1,2\n');
  });

  it('keeps what a file already has, however it spells its columns and keys', async () => {
    const site = embeddedSite();
    const path = join(site.dir, 'f.jsonl');
    writeFileSync(path, '{"DAY":"2024-01-01","N":1}\n{"DAY":"2024-01-02","N":2}\n');
    const text = `${create(path, 'day DATE, n INT, PRIMARY KEY (day)')} INSERT INTO f VALUES (DATE '2024-01-02', 3); SELECT n AS id FROM f`;

    expect(await rows(text, { site })).toEqual(ids(1, 3));
  });

  it('keeps text as it is through a CSV file that is written again', async () => {
    const site = embeddedSite();
    const t = ['=1+1', "'=1", '-x', ' a ', 'NULL', 'a\r\n"b",', null].map((text, id) => ({ id, text }));
    const text = `${create(join(site.dir, 'f.csv'), 'id INT, text VARCHAR')} INSERT INTO f FROM t; INSERT INTO f (id) VALUES (9); FROM f`;

    expect(await rows(text, { site, tables: { t } })).toEqual([...t, { id: 9, text: null }]);
  });

  it.for([
    ['another table of the same file', `INSERT INTO f FROM late; FROM g`],
    [
      'a function that calls the writer by variable',
      `CREATE SQL FUNCTION writer; DEFINE INPUT TABLE t (id INT); CACHE TABLE u AS CALL slow(t); INSERT INTO f FROM u; RETURN;
      CREATE SQL FUNCTION caller; DEFINE INPUT TABLE t (id INT); CALL get_or_default('f', 'writer')(t); RETURN;
      CALL caller(late); FROM f`,
    ],
  ] as const)('is seen by the statements after it, through %s', async ([, statements]) => {
    const site = embeddedSite();
    const table = create(join(site.dir, 'f.csv'), 'id INT');
    const text = `${table} ${table.replace(' f ', ' g ')} CACHE TABLE late AS CALL slow(t); ${statements}`;

    expect(await rows(text, { site, tables: { t: ids(1) }, functions: { slow: (t: unknown) => t } })).toEqual(ids(1));
  });

  it('is refused for a pattern, whose files are read and checked as one file is', async () => {
    const site = embeddedSite();
    writeFileSync(join(site.dir, 'a.csv'), 't\n2024-01-31T10:00:00.001Z\n');
    const table = create(join(site.dir, '*.csv'), 't TIMESTAMP');

    expect(await rows(`${table} FROM f`, { site })).toEqual([{ t: new Date('2024-01-31T10:00:00.001Z') }]);
    expect((await failure(`${table} INSERT INTO f FROM f`, { site })).message).toContain('is a pattern');
    writeFileSync(join(site.dir, 'b.csv'), 't\n2024-01-31T10:00:00.000001Z\n');
    expect((await failure(`${table} FROM f`, { site })).message).toContain('a time in whole milliseconds');
  });

  it('is refused for a null key, which would replace the row of another', async () => {
    const site = embeddedSite();
    const text = `${create(join(site.dir, 'f.csv'), 'id INT, n INT, PRIMARY KEY (id)')} INSERT INTO f (n) VALUES (1), (2)`;

    expect((await failure(text, { site })).message).toBe(
      'What is inserted into f has no id in row 1, and that is its primary key. Give one, or leave the row out.',
    );
  });
});
