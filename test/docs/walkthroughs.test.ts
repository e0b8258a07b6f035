import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import { readRows } from 'spillway/connectors';
import { expect, it, onTestFinished } from 'vitest';
import { projectShell } from '../cli/shell.ts';
import { callsIn, linesOf, wordsOf } from './commands.ts';
import { readMarkdown } from './markdown.ts';

/** Takes a page's commands in order, in a project that has Spillway. Those of npm itself are left to `test/package`. */
function follow(page: string) {
  const shell = projectShell();
  const { blocks } = readMarkdown(page);
  const left = linesOf(blocks).filter(({ text }) => !text.startsWith('npm '));
  const take = (expected: string) => {
    const text = left.shift()?.text ?? '';
    expect(text, `The next command of ${page}`).toContain(expected);
    return text;
  };
  const type = async (expected: string, status = 0) => {
    const ended = await shell.paste(take(expected).replace(/^npx /, ''));
    expect(ended.status, ended.stdout + ended.stderr).toBe(status);
    return ended;
  };
  return { shell, blocks, left, take, type };
}

/** Refuses the titles in `bad`. */
async function startEmbedder(bad: Set<string>) {
  const asked: string[] = [];
  const server = createServer(async (request, response) => {
    const { title } = (await json(request)) as { title: string };
    asked.push(title);
    response.writeHead(bad.has(title) ? 422 : 200).end(JSON.stringify([title.length]));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { asked, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** The page's text with one of the test's own servers in place of the one that it names. */
function aimedAt(url: string, text: string): string {
  const aimed = text.replace(/http:\/\/[^/\s]+/g, url);
  expect(aimed).toContain(url);
  return aimed;
}

/** Sends what a line of curl would, so that the tests need no curl. */
async function post(line: string): Promise<unknown> {
  const options = {
    header: { type: 'string', short: 'H', multiple: true },
    data: { type: 'string', short: 'd' },
  } as const;
  const { values, positionals } = parseArgs({ args: wordsOf(line).slice(1), options, allowPositionals: true });
  const headers = values.header?.map((header) => header.split(': ') as [string, string]);
  return (await fetch(positionals[0] ?? '', { method: 'POST', headers, body: values.data })).json();
}

it("the README's commands lose three rows, and heal them with three calls", async () => {
  const { shell, blocks, left, type } = follow('README.md');
  await type('spillway init');
  await type('spillway run');

  const bad = new Set(['Alien', 'Heat', 'Jaws']);
  const { url, asked } = await startEmbedder(bad);
  shell.write('pipeline.ts', aimedAt(url, blocks.find(({ code }) => code.startsWith('// pipeline.ts'))?.code ?? ''));
  shell.write('films.csv', 'title\nAlien\nUp\nHeat\nJaws\nBrazil\n');
  await type('spillway run', 3);
  expect((await type('dlq list')).stdout).toMatch(/^ +3 +1 +enrich\/embed.*HTTP_422/m);

  bad.clear();
  asked.length = 0;
  await type('dlq replay');
  expect(asked.sort()).toEqual(['Alien', 'Heat', 'Jaws']);
  const titles: unknown[] = [];
  for await (const { title } of readRows(join(shell.dir, 'films.parquet'))) titles.push(title);
  expect(titles).toEqual(['Alien', 'Up', 'Heat', 'Jaws', 'Brazil']);
  expect(left).toEqual([]);
});

it('the commands of Getting started run, test, heal and serve the starter', async () => {
  const { shell, left, take, type } = follow('docs/getting-started.md');
  await type('spillway init');
  expect(JSON.parse((await type('spillway run')).stdout)).toHaveLength(3);
  expect((await type('node --test')).stdout).toMatch(/ pass 2$/m);

  await type('> orders.csv');
  await type('spillway run', 3);
  expect((await type('dlq list')).stdout).toContain('no rate for CHF');
  shell.write('pipeline.ts', shell.read('pipeline.ts').replace('EUR: 1,', 'EUR: 1, CHF: 1.1,'));
  await type('dlq replay');
  expect(shell.read('euros.csv')).toBe('id,amount,currency,euros\n1,10,USD,9\n2,10,CHF,11\n');

  const server = shell.start(...callsIn(take('spillway serve')).flat(), '--port', '0');
  const url = await server.printed(/Serving (\S+)/);
  const curl = take('curl').replace('$(npx spillway token)', (await shell.run('token')).stdout.trim());
  expect(await post(aimedAt(url, curl))).toMatchObject({ status: 'succeeded', value: [{ euros: 9 }] });
  expect(left).toEqual([]);
});
