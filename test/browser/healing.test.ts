import { describe, expect, it } from 'vitest';
import { button, card, expectText, graphNode, runStatus, useDashboards } from './dashboard.ts';

describe.each(['nats', 'embedded'] as const)('the dashboard, on %s', (engine) => {
  const open = useDashboards(engine);

  it('shows a run degrade, and heal once its failed partition is edited and replayed', async () => {
    const { fleet, page, visit } = await open();
    await Promise.all([fleet.worker(), engine === 'nats' && fleet.worker()]);
    const input = [{ amount: 1 }, { amount: 2 }, { amount: 'three' }, { amount: 4 }];
    const id = await fleet.client.submit('orders', input, { params: { gate: 'gate' } });

    await visit('/runs');
    await page.getByRole('link', { name: id }).click();
    await expectText(runStatus(page), 'running');
    await graphNode(page, 'price', 'not started').waitFor();

    fleet.open();
    await expectText(runStatus(page), 'degraded');
    await expectText(card(page, 'What this run went on without'), 'three is not an amount.');
    await graphNode(page, 'price', 'degraded').click();
    await button(page, 'partition 2: failed').click();
    const partition = card(page, 'orders/priced/price/2');
    await expectText(partition, 'invalidData BAD_AMOUNT three is not an amount.');
    await expectText(partition, '"amount": "three"');
    await expectText(card(page, 'Statechart').locator('[aria-current=true]'), 'failed');

    await button(partition, 'Edit and replay…').click();
    const dialog = page.getByRole('dialog');
    await dialog.getByRole('textbox', { name: 'Input' }).fill('[{ "amount": 3 ]');
    await button(dialog, 'Replay').click();
    await expectText(dialog.getByRole('alert'), 'The input cannot be read as JSON');
    await dialog.getByRole('textbox', { name: 'Input' }).fill('[{ "amount": 3 }]');
    await button(dialog, 'Dry run').click();
    await expectText(dialog, 'Nothing was run');
    expect(await fleet.client.inspect(id)).toMatchObject({ status: 'degraded', revision: 1 });

    await button(dialog, 'Replay').click();
    await expectText(dialog, '1 of 1 run healed.');
    await button(dialog, 'Close').click();
    await expectText(runStatus(page), 'succeeded');
    await graphNode(page, 'price', 'succeeded').waitFor();
    await expectText(card(page, 'Revisions').getByRole('row').nth(2), 'succeeded');
    expect((await fleet.client.result(id)).value).toEqual([{ amount: 1 }, { amount: 2 }, { amount: 3 }, { amount: 4 }]);

    await page.getByRole('link', { name: 'Overview' }).click();
    await expectText(card(page, 'Workers'), 'orders');
    await page.getByRole('link', { name: 'Dead letters', exact: true }).click();
    await expectText(card(page, 'By cause'), 'No dead letter is open.');
  });
});
