import { pipeline, retry, type Ref } from 'spillway';
import { postgresSink } from 'spillway/connectors';
import { documentsIn, isProse, passagesOf } from './documents.ts';
import { embed, model, tokensIn } from './model.ts';

const { DATABASE_URL: url, EMBEDDINGS_POOL: pool } = process.env;

export const index = pipeline('index', (flow, nothing): Ref => {
  const documents = flow.source('read', nothing, (_, ctx) => documentsIn(ctx.get('folder', 'docs')));
  const prose = flow.filter('prose', documents, isProse, { on: 'text' });
  const passages = flow.flatMap('split', prose, passagesOf);
  const embedded = flow.mapBatches('embed', passages, embed, {
    on: 'text',
    as: 'embedding',
    columns: { embedding: 'float[]' },
    batchSize: 16,
    concurrency: 4,
    pool,
    timeoutMs: 60_000,
    cache: { version: model },
    rateLimit: { key: 'embedding-tokens', perMinute: 1_000_000, cost: tokensIn },
    ...retry.transient(retry.jittered(5)),
    bisect: true,
    onError: 'deadLetter',
  });
  return url
    ? flow.sink('store', embedded, postgresSink({ url, table: 'passages' }), retry.transient(retry.jittered(5)))
    : embedded;
});
