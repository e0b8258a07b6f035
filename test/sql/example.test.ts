import { join } from 'node:path';
import type { Params } from 'spillway';
import { redisLookup } from 'spillway/connectors';
import { afterAll, beforeAll, expect, vi } from 'vitest';
import { root } from '../cli/shell.ts';
import { eventually } from '../conformance/helpers.ts';
import { onBothEngines } from '../support/harness.ts';
import { startRedis, type RedisServer } from '../support/redis-server.ts';

const modules = ['recommend.sql', 'twin.ts'].map((file) => join(root, 'examples/recommend-sql', file));
let server: RedisServer;
let users = 0;

// The first start may have to fetch the server.
beforeAll(async () => {
  server = await startRedis();
  vi.stubEnv('REDIS_URL', server.url);
}, 240_000);
afterAll(() => server.stop());

onBothEngines('examples/recommend-sql', (it) => {
  it('answers as its TypeScript twin does, with new films each time, also when parts are down', async ({ site }) => {
    const runtime = await site.open({ modules });
    const shown = redisLookup<unknown[]>({ url: server.url, prefix: 'shown:', list: true });
    expect((await runtime.run('load_features', undefined)).value).toEqual([{ films: 3201 }]);

    async function visits(name: string) {
      const user_id = ++users;
      const answers = [];
      for (const params of [{}, {}, { down: 'director' }, { down: 'model' }] as Params[]) {
        const { value, losses } = await runtime.run(name, [{ user_id, liked: 'Alien' }], {
          params: { budget_ms: 0, ...params },
        });
        answers.push({ films: value as { id: number; genre: string }[], lost: losses.map(({ kind }) => kind) });
        await eventually(async () =>
          expect((await shown.getMany([user_id])).get(user_id)).toHaveLength(answers.length * 5),
        );
      }
      return answers;
    }
    const [sql, twin] = await Promise.all([visits('recommend'), visits('recommend-twin')]).finally(() => shown.close());

    expect(sql).toEqual(twin);
    expect(sql.map(({ lost }) => lost)).toEqual([[], [], ['branch'], ['fallback']]);
    expect(new Set(sql.flatMap(({ films }) => films.map(({ id }) => id))).size).toBe(20);
    expect(sql[0]?.films.filter(({ genre }, at, all) => genre === all[at - 1]?.genre)).toEqual([]);
  });
});
