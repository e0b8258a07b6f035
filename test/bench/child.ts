import assert from 'node:assert/strict';
import { openRuntime, type RuntimeOptions } from 'spillway';
import { readRows } from 'spillway/connectors';
import { isBadFlight, pipelines, type Flight } from './pipelines.ts';

export interface Orders {
  options: RuntimeOptions;
  /** Instead of serving as a worker: put this many rows of the flights table through a map, then heal the run. */
  flights?: number;
}

const { options, flights } = JSON.parse(process.argv[2] ?? '{}') as Orders;
const runtime = await openRuntime({ ...options, ...(options.pipelines || options.modules ? {} : { pipelines }) });
const peakMb = () => Math.round(process.resourceUsage().maxRSS / 1024);

if (flights) {
  const table = readRows<Flight>('node_modules/vega-datasets/data/flights-3m.parquet');
  let [read, bad] = [0, 0];
  async function* batches() {
    while (read < (flights ?? 0)) {
      for await (const all of table.batches()) {
        const batch = all.slice(0, (flights ?? 0) - read);
        read += batch.length;
        for (const flight of batch) bad += Number(isBadFlight(flight));
        yield batch;
        if (read === flights) return;
      }
    }
  }
  const began = performance.now();
  const { id, losses } = await runtime.run('flights', { ...table, batches }, { value: false });
  const ran = performance.now();
  const runPeakMb = peakMb();
  const [healed] = await runtime.deadLetters.replay({ run: id }, { params: { fixed: true }, value: false });
  const ended = performance.now();
  let out = 0;
  for await (const batch of runtime.rows<Flight & { pace: number }>(id).batches()) {
    for (const flight of batch) out += Number(Object.is(flight.pace, flight.delay / flight.distance));
  }
  assert.deepEqual([losses[0]?.count, healed?.status, out], [bad, 'succeeded', flights]);
  process.send?.({ runMs: ran - began, healMs: ended - ran, letters: bad, runPeakMb, peakMb: peakMb() });
} else process.send?.({});

process.once(
  'message',
  () => void runtime.close().then(() => process.send?.({ peakMb: peakMb() }, () => process.disconnect())),
);
