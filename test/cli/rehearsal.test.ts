import { expect, it } from 'vitest';
import { expectRefusal, fixture, runIdIn, Shell } from './shell.ts';

const feed = fixture('feed.mjs');

it('explains a pipeline as text, JSON and Mermaid, in which names stay text, and makes no store', async () => {
  const shell = new Shell();
  const [text, json, mermaid] = await Promise.all([
    shell.run('explain', feed),
    shell.json('explain', feed, '--param', 'IGNORE_UNION_EXCEPTION=false'),
    shell.run('explain', feed, '--format', 'mermaid'),
  ]);
  expect(text.stdout).toContain(
    [
      'feed/db:hot (step, feed.sql:3, timeout 500ms, at most 1s)',
      '  fails      retried once, given up after 10ms; the union feed/all goes on without it',
      '  times out  retried once, given up after 1s; the union feed/all goes on without it',
      '',
      'feed/"]\\u202e<b>`direction TB (step, timeout 100ms, at most 100ms)',
    ].join('\n'),
  );
  expect(text.stdout).toContain('breaker db opens for 30s after 5 failures');
  expect(text.stdout).toMatch(/Worst-case time: 6s.\nSingle points of failure:\n {2}feed\/top\n$/);
  expect(json).toMatchObject({ worstCase: { ms: 6010 }, singlePoints: { length: 3 } });
  expect(mermaid.stdout).toContain('n1["#34;#93;#92;u202e#60;b#62;#96;direction#32;TB (step)<br>');
  expect(mermaid.stdout).toContain('  n2 --> n3\n');
  expect(shell.has('.spillway')).toBe(false);
});

it('explains what runs out of time, and when a breaker gives up', async () => {
  const explain = (format: string) => new Shell().run('explain', fixture('overdue.mjs'), '--format', format);
  const [text, json, mermaid] = await Promise.all([explain('text'), explain('json'), explain('mermaid')]);
  expect(text.stdout).toContain('given up after 1s; p/ranked runs out of time; THE RUN FAILS');
  expect(text.stdout).toContain('breaker a opens for 1s after 9 failures and never gives up');
  expect(text.stdout).toContain('breaker b opens for 1s after 9 failures and gives up after 1m');
  expect(mermaid.stdout).toMatch(/ranked( |#32;)runs( |#32;)out/);
  expect(json.stdout).toContain('"giveUpAfterMs":"Infinity"');
});

it('rehearses a failure and a delay, which inspect shows and a replay heals', async () => {
  const shell = new Shell();
  const ran = await shell.run('run', feed, '--fail', 'db:hot:notFound', '--slow', 'db:hot:1');
  expect([ran.status, JSON.parse(ran.stdout)]).toEqual([3, [2]]);
  expect(ran.stderr).toContain('(notFound REHEARSED at feed.sql:3: This run rehearses');
  const [inspected, listed] = await Promise.all([shell.run('inspect', runIdIn(ran)), shell.run('dlq', 'list')]);
  expect(inspected.stdout).toContain('Rehearsal: feed/db:hot fails as notFound\nRehearsal: feed/db:hot is 1ms slower');
  expect(listed.stdout).toContain('at feed.sql:3');
  expect((await shell.run('dlq', 'replay', '--all', '--module', feed)).status).toBe(0);
});

it('refuses a path, a kind or a time that is wrong', async () => {
  const refusals = [
    [['--fail', 'db:hto'], /has nothing at 'db:hto'. The nearest is: feed\/db:hot\./],
    [['--fail', 'db:hot:netwrok'], /no kind of failure 'netwrok'. Did you mean 'network'\?/],
    [['--slow', 'db:hot'], /Write it as path:milliseconds/],
    [['--start-at', 'noon'], /Give a wait/],
  ] as const;
  for (const [args, message] of refusals) expectRefusal(await new Shell().run('run', feed, ...args), message);
});

it('stores a run for later, which the next command neither resumes nor waits for', async () => {
  const shell = new Shell();
  const { id } = await shell.json<{ id: string }>('run', feed, '--start-at', '2h', '--no-wait');
  const ran = await shell.run('run', feed, '--delay-ms', '50');
  expect([ran.status, ran.stderr.includes(id)]).toEqual([0, false]);
  expect((await shell.run('runs')).stdout).toMatch(new RegExp(`${id} +feed +pending .* in (1h 59m|2h)`));
});
