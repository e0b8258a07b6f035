import { DefinitionError } from '@spillway/base';
import { redisLookup } from 'spillway/connectors';
import { checkOptions, countIn } from './options.ts';
import type { Connector } from './table.ts';

export const redis: Connector = {
  openTable({ name, primaryKey, options }) {
    const url = checkOptions(options, 'url', ['prefix', 'data-structure', 'ttl', 'max-list-size', 'timeout']);
    const { prefix = `${name}:`, 'data-structure': structure = 'json' } = options;
    if (primaryKey === undefined)
      throw new DefinitionError('A Redis table needs a key. Add PRIMARY KEY (column) NOT ENFORCED.');
    if (structure !== 'json' && structure !== 'list') {
      throw new DefinitionError(`The option 'data-structure' is '${structure}'. Set it to 'json' or 'list'.`);
    }
    const keeping = { ttlSeconds: countIn(options, 'ttl'), keepLast: countIn(options, 'max-list-size') };
    if (keeping.keepLast && structure !== 'list') {
      throw new DefinitionError("'max-list-size' is for a list. Set 'data-structure' to 'list', or leave it out.");
    }
    const store = redisLookup<object>({
      url,
      prefix,
      list: structure === 'list',
      timeoutMs: countIn(options, 'timeout'),
    });
    return {
      location: `${url} ${prefix}`,
      getMany: (keys, ctx) => store.getMany(keys, ctx),
      insert: (rows, { idempotencyKey, signal }) =>
        store.putMany(
          rows.map((row) => [row[primaryKey], row]),
          // A key stands for one INSERT, also if the table's columns were edited before a replay.
          { ...keeping, idempotencyKey, rowsMayChange: true, signal },
        ),
      close: () => store.close(),
    };
  },
};
