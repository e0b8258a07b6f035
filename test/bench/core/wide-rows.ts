import { Rig, type EngineName } from '../rig.ts';
import { duration, whole } from '../timing.ts';
import { engines } from '../wide/setups.ts';
import { peakOf } from './peak-memory.ts';
import type { WideOrders } from './wide-rows-program.ts';

const shapes: WideOrders['shape'][] = ['one at a time', 'default options', 'from a source', 'made by a map'];
const counts = (process.env.WIDE_ROWS ?? '400,4000').split(',').map(Number);
const wantedMb = 400;

async function measure(engine: EngineName, shape: WideOrders['shape']): Promise<string> {
  const lines: string[] = [];
  let holds = true;
  for (const rows of counts) {
    const orders: WideOrders = { shape, rows };
    const { mb, ms } = await Rig.use(engine, (rig) => peakOf(rig, 'test/bench/core/wide-rows-program.ts', orders));
    lines.push(`${whole(rows)} rows: ${whole(mb)} MB, ${duration(ms)}`);
    holds &&= mb < wantedMb;
  }
  return `${lines.join('; ')}; wanted under ${wantedMb} MB: ${holds ? 'holds' : 'MISSED'}`;
}

export const wideRows = engines.flatMap((engine) =>
  shapes.map((shape) => ({ name: `core: rows of 1 MB, ${shape} (${engine})`, measure: () => measure(engine, shape) })),
);
