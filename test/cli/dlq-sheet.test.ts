import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DeadLetter, Page, RunOutcome } from 'spillway';
import { writeRows } from 'spillway/connectors';
import { expect, it } from 'vitest';
import { awkward, shown } from './fixtures/sheets.ts';
import { expectRefusal, fixture, onBothEngines, runIdIn, Shell, type Ended } from './shell.ts';

const module = fixture('sheets.ts');

async function run(shell: Shell, pipeline: string, input: unknown, name = 'in.json'): Promise<string> {
  return runIdIn(await shell.run('run', module, pipeline, '--input', shell.write(name, input)));
}

async function exported(shell: Shell): Promise<string> {
  expect(await shell.run('dlq', 'export', '-o', 'fix.csv')).toMatchObject({ status: 0, stdout: '' });
  return shell.read('fix.csv');
}

function replay(shell: Shell, sheet: string, ...flags: string[]): Promise<Ended> {
  return shell.run('dlq', 'replay', '--edits', shell.write('fix.csv', sheet), '-m', module, ...flags);
}

/** How many times each open letter has failed. */
async function failureCounts(shell: Shell): Promise<number[]> {
  const { items } = await shell.json<Page<DeadLetter>>('dlq', 'list', '--letters');
  return items.map(({ failures }) => failures.length);
}

const orders = 'name,zip,qty,price,fixed\nAda,00501,1,2.50,true\nZoë,00777,,1.25,false\nBob,10001,3,12.5,false\n';

onBothEngines('A sheet of dead letters', (newShell) => {
  it('gives back exactly every value that was not edited', async () => {
    const shell = newShell();
    await shell.run('run', module, 'types');
    const sheet = await exported(shell);
    expect(sheet).toMatch(/^\uFEFFletter,node,cause,name,zip,.*,bytes,input\.letter,input\.007,fixed\n/);

    const { status, stderr } = await replay(shell, sheet.replace(/false\n/g, 'TRUE\r\n'), '-o', 'out.json');

    expect(stderr).toContain('fix.csv: 23 open letters, 23 edited, in 23 cells.');
    expect(status).toBe(0);
    expect(JSON.parse(shell.read('out.json'))).toEqual(awkward.map((row) => shown({ ...row, fixed: true })));
  });

  it('replays rows, whole values, batches and steps from one file, as one revision of each run', async () => {
    const shell = newShell();
    const numbers = await run(shell, 'numbers', [-1, 2, -3]);
    const batches = await run(shell, 'batches', [-4, 5]);
    const order = await run(shell, 'order', { qty: -6, cause: 'gift' });
    const sheet = await exported(shell);
    expect(sheet.split('\n').slice(0, 3)).toEqual([
      '\uFEFFletter,node,cause,qty,input.cause,input',
      `${order}.1,order/check,invalidData: -6 is negative.,-6,gift,`,
      `${batches}.1,batches/check/*,invalidData: -4 is negative.,,,"[-4,5]"`,
    ]);
    const fixed = sheet.replace(/([,[])-(\d)/g, '$1$2');

    expect((await replay(shell, fixed.replace('[4,5]', '[4]'))).stderr).toMatch(/line 3: .* must be an array of 2/);
    expect((await replay(shell, fixed.replace('.,,,1', '.,9,,1'))).stderr).toMatch(
      /column "qty": the input of numbers\/check\/\* has no such column/,
    );
    expect((await replay(shell, fixed, '-o', 'out.json')).stderr).toContain('Add --run RUN');
    expect(await failureCounts(shell)).toEqual([1, 1, 1, 1]);

    await replay(shell, fixed, '--run', numbers, '-o', 'out.json');
    expect(JSON.parse(shell.read('out.json'))).toEqual([1, 2, 3]);
    const { items } = JSON.parse((await replay(shell, fixed, '--json')).stdout) as Page<RunOutcome>;
    expect(items).toMatchObject([order, batches].map((id) => ({ id, status: 'succeeded', revision: 2 })));
    expect(await shell.json('result', order)).toMatchObject({ value: { qty: 6, cause: 'gift' } });
    expect(await shell.json('result', batches)).toMatchObject({ value: [4, 5] });
  });
});

it('reads a sheet that was sorted and saved with semicolons, decimal commas and another encoding', async () => {
  const shell = new Shell();
  const id = await run(shell, 'kept', orders, 'in.csv');
  const saved = [
    'Letter;node;cause;name;zip;qty;price;FIXED;my notes',
    `${id}.2;;;Bob;10001;3;12,5;WAHR;asked him`,
    `${id}.1;;;Zoë;'00777;2;1,75;WAHR`,
    `${id}.1;;;Zoë;'00777;2;1,75;WAHR`,
    ';;;;;;;;',
  ].join('\r\n');
  writeFileSync(join(shell.dir, 'fix.csv'), saved, 'latin1');
  const command = ['dlq', 'replay', '--edits', 'fix.csv', '-m', module];
  expectRefusal(await shell.run(...command), /line 3: the text is not utf-8.* --encoding/);
  command.push('--encoding', 'windows-1252');

  const planned = await shell.run(...command, '--dry-run');
  expect(planned.stdout).toMatch(/^ +3 +qty +null +2\n +3 +price +1.25 +1.75\n.*Replays its letters/ms);
  expect(planned.stderr).toContain('Ignored columns that no input has: "my notes"');
  expect(await failureCounts(shell)).toEqual([1, 1]);

  await shell.run(...command, '-o', 'out.jsonl');
  expect(shell.read('out.jsonl').split('\n').slice(1)).toEqual([
    '{"name":"Zoë","zip":"00777","qty":2,"price":1.75,"fixed":true}',
    '{"name":"Bob","zip":"10001","qty":3,"price":12.5,"fixed":true}',
    '',
  ]);
});

it('names every edit that fits no letter or no type, and replays nothing', async () => {
  const shell = new Shell();
  const id = await run(shell, 'kept', orders, 'in.csv');
  const header = 'letter,name,zip,qty,price,fixed';
  const sheet = [
    header,
    `${id}.1,Zoë,777,1.5,cheap,true`,
    `${id}.9,,,,,`,
    ',New,,,,',
    `${id}.1,Zoe,,,,`,
    `${id}.2,Bob`,
  ];

  const { status, stderr } = await replay(shell, sheet.join('\n'));

  expect(status).toBe(2);
  expect(stderr.split('\n').map((line) => line.replace(/(\w)\. .*/, '$1').replaceAll(id, 'RUN'))).toEqual([
    'fix.csv, line 2, column "zip": "777" is ambiguous: it may be a number that lost its leading zeros',
    'fix.csv, line 2, column "qty": "1.5" does not fit int64',
    'fix.csv, line 2, column "price": "cheap" is not a number',
    'fix.csv, line 3, column "letter": there is no dead letter "RUN.9" here',
    'fix.csv, line 4, column "letter": the row has no id, and a replay cannot add rows',
    'fix.csv, line 5, column "letter": "RUN.1" is also on line 2, with other cells',
    'fix.csv, line 6, column "zip": the row ends before this column',
    'Nothing was replayed: fix.csv has 7 problems',
    '',
  ]);
  const swapped = [header, `${id}.1,Bob,'10001,3,12.5,false`, `${id}.2,Zoë,'00777,,1.25,false`];
  expect((await replay(shell, swapped.join('\n'))).stderr).toContain(`the input of another letter, ${id}.2`);
  expect((await replay(shell, `letter,name,zip,qty,prize,fixed\n${id}.1,Zoë,'00777,,2,true`)).stderr).toContain(
    'column "prize": no input has this column, and "price" is missing',
  );
  expect(await failureCounts(shell)).toEqual([1, 1]);
});

it('keeps or takes ambiguous cells when asked, and gives a column the type in --columns', async () => {
  const shell = new Shell();
  const id = await run(shell, 'kept', orders, 'in.csv');
  const sheet = `letter,zip,qty,fixed,added\n${id}.1,777,1.5,true,7\n`;
  const flags = ['--columns', 'qty:number,added:text', '--ambiguous'];

  expect((await replay(shell, sheet, ...flags, 'take', '--dry-run')).stdout).toMatch(/zip +"00777" +"777"/);
  const { stderr } = await replay(shell, sheet, ...flags, 'keep', '-o', 'out.json');

  expect(stderr).toContain('Kept the original of 1 ambiguous cell: line 2 "zip".');
  expect(JSON.parse(shell.read('out.json'))).toMatchObject([
    { name: 'Ada' },
    { name: 'Zoë', zip: '00777', qty: 1.5, price: 1.25, added: '7' },
  ]);
  expect(await failureCounts(shell)).toEqual([1]);
});

it('takes the same file again after more fixes, but no new edit of a closed letter', async () => {
  const shell = new Shell();
  const id = await run(shell, 'numbers', [-1, -2, -3]);
  const sheet = (...inputs: number[]) => `letter,input\n${inputs.map((n, at) => `${id}.${at + 1},${n}\n`).join('')}`;
  await shell.run('dlq', 'discard', `${id}.3`);
  expect(await replay(shell, sheet(10, -20, -3))).toMatchObject({ status: 3 });

  const { stderr } = await replay(shell, sheet(11, 20, 30));
  expect(stderr).toMatch(/line 2, .* has been replayed since the export.*\n.*line 4, .* has been discarded/);

  const again = await replay(shell, sheet(10, 20, -3), '-o', 'out.json');
  expect(again.stderr).toContain('Left out 2 closed letters: line 2, line 4.');
  expect(JSON.parse(shell.read('out.json'))).toEqual([10, 20]);
  expect(await exported(shell)).toBe('\uFEFFletter,node,cause\n');
});

it.each([
  ['kept', (sheet: string) => sheet.replace(/,,(.*),false/, ',7.25,$1,true')],
  ['parts', (sheet: string) => sheet.replace('null', '7.25').replace('false', 'true')],
])('keeps the types of a Parquet file, in the pipeline %s', async (pipeline, edit) => {
  const shell = new Shell();
  const rows = [
    { price: 1.5, big: '12345678901234567890.123', weight: 0.1, day: '2024-01-01', fixed: true },
    { price: null, big: '98765432109876543210.987', weight: 0.3, day: '2024-01-02', fixed: false },
  ];
  const columns = { price: 'decimal(10,2)', big: 'decimal(30,3)', weight: 'float32', day: 'date' } as const;
  await writeRows(join(shell.dir, 'in.parquet'), rows, { columns });
  await shell.run('run', module, pipeline, '--input', 'in.parquet');

  await replay(shell, edit(await exported(shell)), '-o', 'out.csv');

  expect(shell.read('out.csv').split('\n').slice(1)).toEqual([
    '1.50,12345678901234567890.123,0.1,2024-01-01,true',
    '7.25,98765432109876543210.987,0.3,2024-01-02,true',
    '',
  ]);
});

it('refuses files that are no sheets of letters, and an output that would replace one', async () => {
  const shell = new Shell();
  expectRefusal(await shell.run('dlq', 'export', '-o', 'fix.xlsx'), /Name a \.csv or \.tsv file/);
  expectRefusal(await replay(shell, 'a,b\n1,2\n'), /with a column "letter"/);
  expectRefusal(await replay(shell, ''), /with a column "letter"/);
  expectRefusal(await replay(shell, 'letter\n', '-o', 'fix.csv'), /whose rows would be lost/);
  expectRefusal(await replay(shell, 'letter\n', 'a-0.1'), /Give no ids/);
  expectRefusal(await shell.run('dlq', 'replay', '--all', '--ambiguous', 'keep'), /Add --edits/);
});
