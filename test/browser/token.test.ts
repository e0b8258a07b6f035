import { expect, it } from 'vitest';
import { card, expectAccessible, expectText, useDashboards } from './dashboard.ts';

const open = useDashboards('embedded', { onItsLink: true });
const link = /Serving (\S+)\s/;

it('signs in from the printed link once, and puts the token in no address', async () => {
  const { fleet, server, page, problems } = await open();
  const addresses: string[] = [];
  page.on('request', (request) => addresses.push(request.url(), request.headers().referer ?? ''));
  page.on('framenavigated', (frame) => addresses.push(frame.url()));

  await page.goto(await server.printed(link));
  await card(page, 'Workers').waitFor();
  expect(page.url()).toMatch(/\/#\/$/);
  await page.reload();
  await card(page, 'Workers').waitFor();
  expect(problems).toEqual([]);
  expect(addresses.join()).not.toContain((await fleet.shell.json<{ token: string }>('token')).token);

  await page.evaluate('sessionStorage.clear()');
  await page.goto(await server.printed(link));
  await expectText(card(page, 'Sign in'), 'works only once');
  await page.close();
  expect(problems.splice(0).filter((problem) => !problem.includes('401'))).toEqual([]);
});

it('says how to get the token, and takes the link in a tab that is already open', async () => {
  const { server, page, problems, visit } = await open();
  await visit('/');
  await expectText(card(page, 'Sign in'), 'run spillway token');
  await expectAccessible(page);

  await page.goto(await server.printed(link));
  await card(page, 'Workers').waitFor();
  expect(problems.splice(0).filter((problem) => !problem.includes('401'))).toEqual([]);
});
