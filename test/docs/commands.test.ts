import { expect, it } from 'vitest';
import { callsIn, linesOf, problemWith } from './commands.ts';
import { examplePages, pages, readMarkdown } from './markdown.ts';

it("every spillway line of the docs and the examples' pages parses", async () => {
  const lines = linesOf([...pages, ...examplePages].flatMap((page) => readMarkdown(page).blocks));
  const calls = lines.flatMap(({ place, text }) => callsIn(text).map((args) => ({ place, args })));
  const checked = await Promise.all(calls.map(async (call) => ({ ...call, problem: await problemWith(call.args) })));
  expect(calls.length).toBeGreaterThan(0);
  expect(checked.filter(({ problem }) => problem)).toEqual([]);
});

it('finds the arguments among pipes, quotes, comments and continued lines', () => {
  const line = `echo '{"a": 1}' | npx spillway run 'my #1.ts' \\\n --input - > out.json # not spillway runs`;
  expect(callsIn(line)).toEqual([['run', 'my #1.ts', '--input', '-']]);
});

it.each([
  ['dlq heal', /unknown command 'heal'/],
  ['run pipeline.ts --in films.csv', /unknown option '--in'/],
  ['run', /missing required argument/],
  ['runs --status done', /Allowed choices/],
])('would refuse: spillway %s', async (line, message) => {
  expect(await problemWith(line.split(' '))).toMatch(message);
});
