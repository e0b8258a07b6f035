import { Rig } from '../rig.ts';
import { duration, whole } from '../timing.ts';
import { engines } from '../wide/setups.ts';
import { peakOf } from './peak-memory.ts';

const runs = Number(process.env.REPLAYED_RUNS ?? 100_000);
const wantedMb = 400;

async function measure(rig: Rig): Promise<string> {
  const { mb, ms } = await peakOf(rig, 'test/bench/core/mass-replay-program.ts', { runs });
  const verdict = mb < wantedMb ? 'holds' : 'MISSED';
  return `${whole(runs)} runs in ${duration(ms)}, ${whole(mb)} MB; wanted under ${wantedMb} MB: ${verdict}`;
}

export const massReplay = engines.map((engine) => ({
  name: `core: replay of failed runs (${engine})`,
  measure: () => Rig.use(engine, measure),
}));
