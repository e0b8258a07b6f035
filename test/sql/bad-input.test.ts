import fc from 'fast-check';
import { loadSql } from 'spillway/sql';
import { expect, it } from 'vitest';
import { refusal } from './script.ts';

const films = { columns: { id: 'BIGINT', title: 'VARCHAR' }, read: () => [] };
const kv = { columns: { id: 'BIGINT' }, primaryKey: 'id', getMany: () => new Map() };
const options = { tables: { films, kv }, functions: { embed: () => [] }, file: 'f.sql' };
const f = 'CREATE SQL FUNCTION f; DEFINE INPUT TABLE t (id INT);';

it('shows the file, the line, the column and a caret, also after wide letters and Windows line ends', async () => {
  expect(await refusal("SELECT 1;\r\n\tSELECT '电影', titel FROM films;\r\n", options)).toBe(
    [
      "f.sql:2:15: There is no column 'titel'. Did you mean 'title'?",
      "   SELECT '电影', titel FROM films;",
      '                  ^',
    ].join('\n'),
  );
});

// Each ‸ marks where the error must point.
it.for([
  ['‸CACH TABLE a AS SELECT 1', 'Did you mean CACHE?'],
  ['CACHE ‸a AS SELECT 1', "Found 'a' where TABLE should come."],
  ['CREATE ‸FUNCTION f', 'SQL, API or TABLE'],
  ['CALL embed(films‸', "The text ends where ')' should come."],
  ['CALL embed(films) ‸RETURN films', "Found 'RETURN' where ';' should come."],
  ["SELECT 'é' FROM films WHERE ‸ORDER BY 1", 'syntax error at or near "ORDER"'],
  ['SELECT * FROM films\nCACHE ‸TABLE a AS SELECT 1', 'check that a ; ends each statement'],
  ["SELECT ‸'open", 'This quote is never closed.'],
  ['SELECT 1 ‸/* open', 'This comment is never closed.'],
  ['SELECT ‸$1', "Read a variable with get('name')."],
  ['SELECT ‸get(title) FROM films', "Write get('name')."],
  ['SELECT * FROM ‸flims', "There is no table 'flims'. Did you mean 'films'?"],
  ['RETURN ‸flims', "Did you mean 'films'?"],
  ['SELECT ‸f.titel FROM films f', "There is no column 'titel' in f. Did you mean 'title'?"],
  ['CACHE TABLE a AS CALL embed(); SELECT ‸f.titel, x FROM a, films f', "no column 'titel'"],
  ['CACHE TABLE a AS CALL embed(); CACHE TABLE b AS SELECT x FROM a; SELECT ‸y FROM b', "no column 'y'"],
  ['SELECT * FROM films JOIN kv ON ‸films.di = kv.id', "no column 'di'"],
  ['SELECT ‸embedd(title) FROM films', "There is no function 'embedd'. Did you mean 'embed'?"],
  ['CALL ‸dedupe(films)', "Did you mean 'dedup'?"],
  ['CALL ‸dedup(films)', "Write dedup(table, seen, 'column', 'seen_column')."],
  ["CALL dedup(films, films, 'id', ‸'di')", "no column 'di'"],
  ['‸SELECT title + 1 FROM films', 'The SELECT cannot run. No function matches'],
  ['SELECT embed(‸count(*)) FROM films', 'Compute count_star in a subquery.'],
  ['‸SELECT (SELECT embed(f.id)) FROM films f', 'cannot read the query around it'],
  ['SELECT * FROM ‸kv', 'Join it by its key'],
  ['SELECT * FROM films LEFT JOIN kv ON films.id = kv.id AND ‸embed(kv.id) > 1', 'cannot be called here'],
  ['SELECT * FROM films JOIN ‸kv z(a) ON films.id = z.id', 'Join it by its key'],
  ["SELECT list_transform(['a'], lambda title: embed(‸title)) FROM films", 'not in a lambda'],
  ['SELECT embed(‸unnest([1, 2])), unnest([3, 4])', 'would part this unnest from the others'],
  ['SELECT embed(COLUMNS(‸*)) FROM films', 'takes no * or COLUMNS'],
  ['SELECT ‸setseed(0.5)', 'for other runs too'],
  [
    'SELECT id FROM films UNION ALL SELECT ‸title FROM films',
    'This branch has (title VARCHAR), but the one before has (id BIGINT).',
  ],
  ['IF (SELECT true) THEN (RETURN films) ELSE (‸RETURN SELECT 1 AS id)', 'This side gives (id INT), but'],
  [
    'IF (SELECT true) THEN (CACHE TABLE a AS SELECT 1) ELSE (‸CACHE TABLE b AS SELECT 1)',
    'This side assigns b, but the other assigns a.',
  ],
  ['IF (SELECT true) THEN (SELECT 1; ‸SELECT 2)', 'A side of an IF is one statement'],
  ['‸IF TIMEIN (SELECT 1) THEN (RETURN films)', 'Add ELSE'],
  ['IF (‸SELECT 1) THEN (RETURN films)', 'SELECT one value, true or false.'],
  ['CREATE SQL FUNCTION ‸f; IF (SELECT true) THEN (RETURN films); CREATE API a WITH f', 'does not always RETURN'],
  ['RETURN films; ‸SELECT 1', 'would never run'],
  [`${f} RETURN CALL ‸f(t)`, 'The calls form a cycle, f → f.'],
  [`${f} RETURN t; CALL ‸f()`, 'The arguments do not fit f(t).'],
  [`${f} RETURN t; CACHE TABLE a AS SELECT 'x' AS id; CALL f(‸a)`, 'has id as VARCHAR, where INT is needed'],
  [`${f} RETURN t; CREATE SQL FUNCTION ‸F; RETURN`, 'already defined, at f.sql:1'],
  ['CREATE API a WITH ‸embed', 'not a SQL function'],
  ["RETURN CALL ‸get('f')(films)", 'Add LIKE'],
  ['RETURN ‸CALL embed(films) ASYNC', 'An ASYNC call has no result.'],
  ['CALL embed(films) PARTITION BY ‸kv SIZE 1', 'not among the tables of this call'],
  ["CALL embed(films) PARTITION BY films SIZE ‸get_or_default('n', 'ten')", 'Give a whole number'],
  ["SET 'ignore_union_exception' = ‸'maybe'", 'Set it to true or false.'],
  ['DEFINE INPUT TABLE t (id ‸BIGNIT)', "Did you mean 'BIGINT'?"],
  ['INSERT INTO ‸films SELECT 1, 2', 'takes no INSERT'],
  ["CREATE TABLE t (id INT) WITH ('connector' = ‸'reddis')", "Did you mean 'redis'?"],
  ["CREATE TABLE ‸t (id INT) WITH ('connector' = 'filesystem', 'pth' = 'a.csv')", "Did you mean 'path'?"],
  [
    "CREATE TABLE t (id INT) WITH ('connector' = 'redis', 'url' = ‸'${SPILLWAY_TEST_UNSET}')",
    'SPILLWAY_TEST_UNSET is not set',
  ],
  [
    "CREATE TABLE t (id INT) WITH ('connector' = 'filesystem', 'path' = 'a.csv'); INSERT INTO t ‸VALUES (1, 2)",
    'but t takes (id INT)',
  ],
  ["‸IMPORT './handlers.ts'", 'Give loadSql the functions'],
] as [string, string][])('refuses %s', async ([marked, problem]) => {
  const lines = marked.slice(0, marked.indexOf('‸')).split('\n');

  const message = await refusal(marked.replace('‸', ''), options);

  expect(message).toContain(problem);
  expect(message).toMatch(new RegExp(`^f\\.sql:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}: `));
});

it.for([
  ['parentheses', `SELECT ${'('.repeat(100_000)}1`, 'nested over 40 deep'],
  ['IFs', 'IF (SELECT true) THEN ('.repeat(10_000), 'nested over 40 deep'],
  ['CASEs', `SELECT ${'CASE WHEN true THEN '.repeat(1000)}`, 'nested over 40 deep'],
  ['array types', `DEFINE INPUT TABLE t (a ${'ARRAY<'.repeat(50_000)}INT${'>'.repeat(50_000)})`, 'There is no type'],
  ['a chain of sums', `SELECT ${'1+'.repeat(9000)}1`, 'deep'],
  ['a chain of NOTs', `SELECT ${'NOT '.repeat(9000)}true`, 'deep'],
  ['a chain of joins', `SELECT 1 FROM films${', films'.repeat(5000)}`, 'deep'],
  ['macros', `SELECT ${'nullif('.repeat(30)}1${', 2)'.repeat(30)}`, 'deep'],
  ['a dotted name', `SELECT a${'.a'.repeat(5000)}`, 'deep'],
  ['a long SELECT', `SELECT ${'1,'.repeat(100_000)}1`, 'over 20000 words'],
  ['a huge file', 'SELECT 1;'.repeat(3_000_000), 'over 1 MiB'],
  ['early returns', `${'IF (SELECT true) THEN (RETURN);'.repeat(100)}`, 'Over 40 IFs'],
  ['doubling', "IF (SELECT true) THEN (SET 'a' = 'b');".repeat(30), 'over 2000 nodes'],
] as [string, string, string][])('refuses %s without end, in a short message', async ([, text, problem]) => {
  const message = await refusal(text, options);

  expect([message.includes(problem) || message, message.length < 600]).toEqual([true, true]);
});

const sample =
  `CREATE TABLE IF NOT EXISTS t ( id BIGINT , e ARRAY < FLOAT > , PRIMARY KEY ( id ) NOT ENFORCED ) WITH ( 'connector' = 'filesystem' , 'path' = 't.csv' ) ;
  CREATE OR REPLACE SQL FUNCTION f ; DEFINE INPUT TABLE a LIKE t ; SET 'k' = 'v' ; ASSERT SELECT true ;
  CACHE TABLE b AS WITH w AS ( SELECT a . id , embed ( e ) FROM a LEFT JOIN kv ON a . id = kv . id ) SELECT id FROM w UNION ALL SELECT 1 ;
  SELECT t . id FROM a JOIN t ON 1 = 1 ORDER BY ip ( a . e , t . e ) LIMIT 3 ;
  CALL get_or_default ( 'f' , 'embed' ) ( b , 'x' ) LIKE b PARTITION BY b SIZE 2 ASYNC ; INSERT INTO t ( id ) VALUES ( 1 ) ;
  IF TIMEIN ( SELECT 5 ) THEN ( RETURN CALL embed ( b ) ) ELSE ( RETURN b ) ; CREATE API api WITH f`.split(/\s+/);
const word = fc.constantFrom(
  ...sample,
  '`',
  "'",
  '"',
  '``',
  '--',
  '/*',
  '*/',
  '\r\n',
  '\0',
  '\ud800',
  '表',
  '[',
  '::',
  '*',
  '__proto__',
  'constructor',
);
const edits = fc.array(fc.tuple(fc.nat(sample.length), fc.nat(2), fc.array(word, { maxLength: 2 })), {
  minLength: 1,
  maxLength: 2,
});
const edited = edits.map((all) =>
  all.reduce((words, [at, cut, added]) => words.toSpliced(at, cut, ...added), sample).join(' '),
);
const anyText = fc.oneof(
  { weight: 3, arbitrary: edited },
  { weight: 1, arbitrary: fc.array(word, { maxLength: 30 }).map((words) => words.join(' ')) },
  { weight: 1, arbitrary: fc.string({ unit: 'binary', maxLength: 60 }) },
);

it('gives a program or a located error for any text', async () => {
  await loadSql(sample.join(' '), options);
  const outcomes = new Set<string>();

  await fc.assert(
    fc.asyncProperty(anyText, async (text) => {
      const error = await loadSql(text, options).then(
        () => undefined,
        (thrown: Error) => thrown,
      );
      outcomes.add(error ? 'refused' : 'loaded');
      if (error) expect(`${error.name} ${error.message}`).toMatch(/^DefinitionError f\.sql:\d+:\d+: .+\n {2}.*\n +\^$/);
    }),
    { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 1000) },
  );

  expect([...outcomes].sort()).toEqual(['loaded', 'refused']);
});
