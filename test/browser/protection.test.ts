import { join } from 'node:path';
import { it } from 'vitest';
import { runError } from '../support/harness.ts';
import { button, card, expectAccessible, expectText, useDashboards } from './dashboard.ts';

const open = useDashboards('embedded');
const module = join(import.meta.dirname, 'fixtures/protected.ts');

it('shows limits, breakers and hedges, and why a step waits', async () => {
  const { fleet, page, visit } = await open(module);
  const id = await fleet.client.submit('quote', [1, 2, 3]);
  await visit(`/runs/${id}`);
  await expectText(card(page, 'quote/tax'), "the breaker 'taxes' to close");

  await visit('/');
  await expectText(card(page, 'Limits and breakers'), 'taxesopenBreaker, after 1 failure');
  await expectText(card(page, 'Limits and breakers'), '3 calls let through');
  await expectText(card(page, 'Hedges'), 'quote/price300');
  await button(page, 'Statechart of the breaker taxes').click();
  await page.getByRole('img', { name: 'The breaker statechart, in the state open' }).waitFor();
  await expectAccessible(page);
});

it("shows a run's start time, and where a failed node was written", async () => {
  const { fleet, page, visit } = await open(module);
  const delayed = await fleet.client.submit('quote', [], { delayMs: 3_600_000 });
  await visit(`/runs/${delayed}`);
  await expectText(page.getByRole('main'), '· start time ');

  const faults = [{ path: 'quote/tax', fail: 'logic' }] as const;
  const { runId } = await runError(fleet.client.run('quote', [], { faults }));
  await visit(`/runs/${runId}?actor=quote/tax`);
  await expectText(card(page, 'quote/tax'), 'quote.sql:12');
});
