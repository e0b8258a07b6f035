import { expect, it } from 'vitest';
import { button, card, expectText, pipelines, useDashboards } from './dashboard.ts';

const open = useDashboards('embedded');

it('replays an unedited input as it is stored, and an edited one with its 64-bit ids whole', async () => {
  const { fleet, page, visit } = await open(pipelines);
  const unedited = { amount: 'two', at: new Date(0), note: 'long '.repeat(1000) };
  const { id } = await fleet.client.run('orders', [{ amount: 1 }, unedited, { amount: 'three', id: 2n ** 63n + 1n }]);
  const dialog = page.getByRole('dialog');

  await visit(`/runs/${id}?actor=orders/priced/price/2`);
  await button(page, 'Edit and replay…').click();
  const editor = dialog.getByRole('textbox', { name: 'Input' });
  await editor.fill((await editor.inputValue()).replace('"three"', '3'));
  await button(dialog, 'Replay').click();
  await expectText(dialog, '0 of 1 run healed.');

  await visit(`/runs/${id}?actor=orders/priced/price/1`);
  await expectText(card(page, 'orders/priced/price/1'), unedited.note);
  await button(page, 'Edit and replay…').click();
  await dialog.getByRole('textbox', { name: 'Params' }).fill('{ "lenient": true }');
  await button(dialog, 'Replay').click();
  await expectText(dialog, '1 of 1 run healed.');
  expect((await fleet.client.result(id)).value).toEqual([{ amount: 1 }, unedited, { amount: 3, id: 2n ** 63n + 1n }]);
});

it('discards only once that is confirmed, and replays a whole group', async () => {
  const { fleet, page, visit } = await open(pipelines);
  const degrade = () => fleet.client.run('orders', [{ amount: 1 }, { amount: 'two' }, { amount: 'three' }]);
  const [{ id }] = await Promise.all([degrade(), degrade(), degrade()]);
  const dialog = page.getByRole('dialog');

  await visit(`/letters?run=${id}`);
  await button(page, 'Discard all…').click();
  await expectText(dialog, 'Discard 2 dead letters?');
  await page.keyboard.press('Escape');
  await dialog.waitFor({ state: 'detached' });
  expect((await fleet.client.deadLetters.list()).items).toHaveLength(6);
  await button(page, 'Discard all…').click();
  await button(dialog, 'Discard').click();
  await expectText(card(page, 'By cause'), 'No open letter matches these filters.');

  await page.getByRole('button', { name: `run ${id}` }).click();
  await expectText(card(page, 'By cause'), '4 open letters');
  await button(page, 'Replay all…').click();
  await button(dialog, 'Dry run').click();
  await expectText(dialog, 'A replay would touch 2 runs');
  await button(dialog, 'Close').click();
  await button(card(page, 'By cause'), 'Replay…').click();
  await dialog.getByRole('textbox', { name: 'Params' }).fill('{ "lenient": true }');
  await button(dialog, 'Replay').click();
  await expectText(dialog, '2 of 2 runs healed.');
  await expectText(card(page, 'By cause'), 'No dead letter is open.');
});

it('discards the letters that its dialog counted, also past one page, and none that came later', async () => {
  const { fleet, page, visit } = await open(pipelines);
  const degrade = (count: number) =>
    fleet.client.run(
      'rowByRow',
      Array.from({ length: count }, () => ({ amount: 'none' })),
    );
  const dialog = page.getByRole('dialog');
  await degrade(1001);

  await visit('/letters?pipeline=rowByRow&run=&path=&kind=&code=');
  await button(page, 'Discard all…').click();
  await expectText(dialog, 'Discard 1,001 dead letters?');
  const later = await degrade(1);
  await button(dialog, 'Discard').click();
  await dialog.waitFor({ state: 'detached' });
  expect((await fleet.client.deadLetters.list()).items.map(({ runId }) => runId)).toEqual([later.id]);

  await expectText(card(page, 'By cause'), '1 open letter');
  await button(page, 'Replay all…').click();
  await button(dialog, 'Dry run').click();
  await expectText(dialog, 'A replay would touch 1 run');
});

it("leads from a lost row's letter to its chunk, which is not shown as a plain success", async () => {
  const { fleet, page, visit } = await open(pipelines);
  await fleet.client.run('rowByRow', [{ amount: 1 }, { amount: 'two' }]);

  await visit('/letters');
  await card(page, 'Letters').getByRole('link', { name: 'rowByRow/price' }).click();
  await page.getByRole('button', { name: 'with failed rows' }).click();
  const chunk = page.getByRole('region', { name: /^rowByRow.price.\d$/ });
  await expectText(chunk, 'A row that failed');
  await expectText(chunk, '"amount": "two"');
});
