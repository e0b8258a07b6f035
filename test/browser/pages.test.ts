import { expect, it } from 'vitest';
import { eventually } from '../cli/shell.ts';
import {
  button,
  card,
  expectAccessible,
  expectText,
  graphNode,
  pipelines,
  runStatus,
  useDashboards,
} from './dashboard.ts';

const open = useDashboards('embedded');

it('keeps markup as text on every page, and passes axe in light and dark', async () => {
  const { fleet, page, visit } = await open(pipelines);
  const markup = '<img src=x id=planted><b id=planted>bold</b>';
  const { id } = await fleet.client.run('orders', [{ amount: 1 }, { amount: markup }], { key: markup });
  await eventually(async () => expect(await fleet.client.losses()).toHaveLength(1));

  for (const route of ['/', '/runs', `/runs/${id}`, '/letters', `/letters/${id}.1`]) {
    await visit(route);
    await page.reload();
    await expectText(page.getByRole('main'), markup);
    await expectAccessible(page);
    expect(await page.locator('#planted').count()).toBe(0);
  }
  await visit(`/runs/${id}`);
  await button(page, 'Use the dark theme').click();
  await button(page, 'Edit and replay…').waitFor();
  await expectAccessible(page);
});

it('leads from a run of 1,000 partitions to a replay by keyboard alone', async () => {
  const { fleet, page, visit } = await open(pipelines);
  const input = Array.from({ length: 1000 }, (_, at) => ({ amount: at === 998 ? 'many' : at }));
  const { id } = await fleet.client.run('orders', input);
  const tabTo = async (target: ReturnType<typeof button>) => {
    await target.waitFor();
    for (let presses = 0; presses < 150; presses++) {
      if (await target.evaluate((element) => element.matches(':focus'))) return;
      await page.keyboard.press('Tab');
    }
    expect.fail(`Tab never reaches ${String(target)}.`);
  };

  await visit('/runs?status=degraded');
  await tabTo(page.getByRole('link', { name: id }));
  await page.keyboard.press('Enter');
  await tabTo(page.getByRole('slider'));
  await page.keyboard.press('End');
  await expectText(card(page, 'orders/priced/price/999'), 'succeeded');
  await page.keyboard.press('ArrowLeft');
  await tabTo(button(card(page, 'orders/priced/price/998'), 'Edit and replay…'));
  await page.keyboard.press('Enter');
  await tabTo(page.getByRole('textbox', { name: 'Params' }));
  await page.keyboard.type('{ "lenient": true }');
  await tabTo(button(page.getByRole('dialog'), 'Replay'));
  await page.keyboard.press('Enter');
  await expectText(runStatus(page), 'succeeded');
});

it("draws a loop's chosen round, with the pipeline that it calls; and cancels a run", async () => {
  const { fleet, page, visit } = await open(pipelines);
  await visit(`/runs/${(await fleet.client.run('rounds', 0)).id}`);
  await expectText(card(page, 'Graph'), 'round 3 shown');
  await page.getByRole('slider').click({ position: { x: 5, y: 5 } });
  await expectText(card(page, 'Graph'), 'round 1 shown');
  await graphNode(page, 'add', 'succeeded').click();
  await card(page, 'rounds/repeat/1/constructor/add').waitFor();

  await visit(`/runs/${await fleet.client.submit('orders', [], { params: { gate: 'gate' } })}`);
  await button(page, 'Cancel run…').click();
  await button(page.getByRole('dialog'), 'Cancel run').click();
  await expectText(runStatus(page), 'cancelled');
});

it('pauses a run, lists it as paused, and resumes it', async () => {
  const { fleet, page, visit } = await open(pipelines);
  const id = await fleet.client.submit('rounds', 0, { delayMs: 3_600_000 });
  await visit(`/runs/${id}`);
  await button(page, 'Pause').click();
  await expectText(runStatus(page), 'paused');
  await visit('/runs?status=paused');
  await page.getByRole('link', { name: id }).click();
  await button(page, 'Resume').click();
  await expectText(runStatus(page), 'pending');
});

it('asks for the token, and says when a run is unknown or the server has gone', async () => {
  const { fleet, server, page, problems, visit } = await open(pipelines, '--token', 'right');
  const { id } = await fleet.client.run('orders', [{ amount: 1 }]);
  const signIn = async (token: string) => {
    await page.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
  };

  await visit('/runs/unknown-0');
  await signIn('wrong');
  await expectText(page.getByRole('alert'), 'The server refused that token.');
  await signIn('right');
  await expectText(page.getByRole('alert'), 'unknown-0');
  await visit(`/runs/${id}`);
  await expectText(runStatus(page), 'succeeded');

  server.child.kill('SIGKILL');
  await expectText(page.getByRole('alert').first(), 'What is shown may be out of date.');
  await expectText(runStatus(page), 'succeeded');
  await page.close();
  expect(problems.splice(0).filter((problem) => !problem.startsWith('Failed to load resource'))).toEqual([]);
});

it('asks the server nothing while its tab is hidden', async () => {
  const { fleet, page, visit } = await open(pipelines);
  const id = await fleet.client.submit('orders', [], { params: { gate: 'gate' } });
  const setHidden = (hidden: boolean) =>
    page.evaluate(`
      Object.defineProperty(document, 'hidden', { value: ${hidden}, configurable: true });
      Object.defineProperty(document, 'visibilityState', { value: '${hidden ? 'hidden' : 'visible'}', configurable: true });
      document.dispatchEvent(new Event('visibilitychange', { bubbles: true }));
    `);
  await page.clock.install();
  await visit(`/runs/${id}`);
  await graphNode(page, 'load', 'running').waitFor();
  await expectText(card(page, 'Timeline'), 'orders');

  const streamEnded = page.waitForEvent('requestfailed', (request) => request.url().includes('/watch'));
  await setHidden(true);
  await streamEnded;
  await page.evaluate('asked = []; ask = fetch; fetch = (url, init) => (asked.push(url), ask(url, init)); 0');
  await page.clock.runFor(60_000);
  expect(await page.evaluate('asked')).toEqual([]);

  fleet.open();
  await setHidden(false);
  await expectText(runStatus(page), 'succeeded');
});
