import { Rig, whole } from './rig.ts';

/** The table has 3 million rows; more than that go through it again. One process reads, supervises and maps. */
export const rows = (['embedded', 'nats'] as const).flatMap((engine) =>
  [1_000_000, 3_000_000, 9_000_000].map((flights) => ({
    name: `rows: map of ${whole(flights)} flights (${engine})`,
    measure: () =>
      Rig.use(engine, async (rig) => {
        const { runMs = NaN, healMs = NaN, letters = NaN, runPeakMb, peakMb } = await rig.spawn({ flights }).ready;
        const healing = `${whole(letters)} letters healed in ${whole(healMs)} ms, ${whole((healMs / runMs) * 100)}% of the run`;
        return `${whole((flights / runMs) * 1000)} rows/s; peak ${runPeakMb} MB; ${healing}; peak ${peakMb} MB`;
      }),
  })),
);
