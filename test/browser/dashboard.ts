import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import axe from 'axe-core';
import { chromium, type Browser, type Locator, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { onTerminal } from '../cli/on-terminal.ts';
import { eventually, type Started } from '../cli/shell.ts';
import { useFleets, type Fleet } from '../support/fleet.ts';
import type { EngineName } from '../support/harness.ts';

export const pipelines = join(import.meta.dirname, 'fixtures/pipelines.ts');

function findChromium(): string {
  const dirs = (process.env.PATH ?? '').split(delimiter);
  const paths = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) => dirs.map((dir) => join(dir, name)));
  const found = process.env.CHROMIUM_BIN || paths.find((path) => existsSync(path));
  if (!found) throw new Error('There is no Chromium on PATH. Install it, or set CHROMIUM_BIN.');
  return found;
}

export interface Dashboard {
  readonly fleet: Fleet;
  readonly server: Started;
  readonly page: Page;
  /** Console errors, uncaught errors, and requests to other origins. The test fails if any is left here. */
  readonly problems: string[];
  visit(route: string): Promise<unknown>;
}

/**
 * Gives a function that starts `spillway serve` with these arguments on an empty store, and opens a tab that has the token.
 * With `onItsLink`, the server is on a terminal, where it prints a link, and the tab has no token.
 */
export function useDashboards(
  engine: EngineName,
  { onItsLink = false } = {},
): (...args: string[]) => Promise<Dashboard> {
  const openFleet = useFleets(pipelines, engine);
  let browser: Browser | undefined;
  beforeAll(
    async () => void (browser = await chromium.launch({ executablePath: findChromium(), args: ['--disable-gpu'] })),
  );
  afterAll(() => browser?.close());

  return async (...args) => {
    const fleet = await openFleet();
    const server = onItsLink
      ? onTerminal(fleet.shell, 'serve --port 0')
      : fleet.shell.start('serve', ...args, '--port', '0');
    const origin = await server.printed(/Serving (http:\/\/[\d.]+:\d+)\D/);
    const page = await (browser as Browser).newPage({ viewport: { width: 1400, height: 1000 } });
    const problems: string[] = [];
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    page.on('pageerror', (error) => problems.push(String(error)));
    page.on('request', (request) => request.url().startsWith(`${origin}/`) || problems.push(request.url()));
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    const { token } = await fleet.shell.json<{ token: string }>('token');
    if (!onItsLink && !args.includes('--token'))
      await page.addInitScript(`sessionStorage.setItem('spillway.token', '${token}')`);
    return { fleet, server, page, problems, visit: (route) => page.goto(`${origin}/#${route}`) };
  };
}

export const button = (within: Page | Locator, name: string) => within.getByRole('button', { name, exact: true });
export const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const graphNode = (page: Page, name: string, state: string) =>
  card(page, 'Graph').getByRole('button', { name: new RegExp(`^${name} .*${state}`) });
export const runStatus = (page: Page) => page.getByRole('status', { name: 'Run status' });

export function expectText(locator: Locator, text: string): Promise<void> {
  return eventually(async () => expect(await locator.textContent()).toContain(text));
}

export async function expectAccessible(page: Page): Promise<void> {
  await page.waitForSelector('[aria-busy]', { state: 'detached' });
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>('axe.run({ resultTypes: ["violations"] })');
  expect(
    violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary])),
  ).toEqual([]);
}
