import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { openRuntime, pipeline, type Ref } from 'spillway';
import { readRows, writeRows } from 'spillway/connectors';
import { expect, it } from 'vitest';
import { newPath } from '../connectors/folder.ts';

type Document = { id: number; text: string };

const documents = Array.from({ length: 5000 }, (_, id) => ({ id, text: `${id} `.padEnd(2000, 'x') }));

function megabytesIn(dir: string) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return Math.round(files.reduce((total, file) => total + statSync(join(file.parentPath, file.name)).size, 0) / 1e6);
}

it('stores the 10 MB of a table once, however many maps add a column to it', async () => {
  const enrich = pipeline('enrich', (flow, rows: Ref<Document[]>) => {
    const sized = flow.map('size', rows, (row) => row.text.length, { as: 'size' });
    const spread = flow.map('spread', sized, (row) => ({ ...row, next: row.id + 1 }));
    return flow.mapBatches('batch', spread, (batch) => batch.map((row) => ({ ...row, twice: row.id * 2 })));
  });
  const [file, dir] = [newPath('documents.parquet'), newPath('store')];
  await writeRows(file, documents);
  const runtime = await openRuntime({ dir, pipelines: [enrich] });

  const { value } = await runtime.run(enrich, readRows<Document>(file));
  await runtime.close();

  expect(value[4999]).toEqual({ ...documents[4999], size: 2000, next: 5000, twice: 9998 });
  expect(megabytesIn(join(dir, 'default', 'blobs'))).toBe(10);
});
