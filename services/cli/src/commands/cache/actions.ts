import type { CacheFilter, CacheStats } from 'spillway';
import type { GlobalOptions } from '../../connection.ts';
import { exitStatus } from '../../output/exit-status.ts';
import { readPage } from '../../session.ts';
import { printJson } from '../../terminal/json.ts';
import { printListing, type Listing } from '../../terminal/listing.ts';
import { print } from '../../terminal/streams.ts';
import { number, plain } from '../../terminal/text.ts';
import { ago } from '../../terminal/time.ts';

const listing: Listing<CacheStats> = {
  none: 'Nothing is cached.',
  columns: {
    ENTRIES: ({ entries }) => entries,
    BYTES: ({ bytes }) => bytes,
    USED: ({ lastUsedAt }) => ago(lastUsedAt),
    PATH: ({ path }) => path,
  },
};

export async function stats(options: GlobalOptions & CacheFilter): Promise<number> {
  const { pipeline, path } = options;
  await printListing(await readPage(options, ({ cache }) => cache.stats({ pipeline, path })), listing, options.json);
  return exitStatus.succeeded;
}

export async function clear(options: GlobalOptions & CacheFilter): Promise<number> {
  const { pipeline, path } = options;
  const page = await readPage(options, ({ cache }) => cache.clear({ pipeline, path }));
  const lines = page.items.map(
    (node) => `Removed ${number(node.entries)} ${node.entries === 1 ? 'entry' : 'entries'} of ${plain(node.path)}.`,
  );
  await (options.json ? printJson(page) : print(lines.join('\n') || 'Nothing was cached.'));
  return exitStatus.succeeded;
}
