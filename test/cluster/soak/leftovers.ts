import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'nats';

/** The list of pipelines, their graphs, and the sweepers' turns. */
const lasting = /\.logs\.(pipelines|sweeper|graph\/.+)$/;

/** The subjects that are still stored after `withinMs`. A leak too slow to show as a slope still shows here. */
export async function leftovers(url: string, withinMs: number): Promise<string[]> {
  const connection = await connect({ servers: url.split(',') });
  try {
    const { streams } = await connection.jetstreamManager();
    for (const deadline = Date.now() + withinMs; ; await sleep(2000)) {
      const names = await streams.names().next();
      const infos = await Promise.all(names.map((name) => streams.info(name, { subjects_filter: '>' })));
      const left = infos.flatMap(({ state }) => Object.keys(state.subjects ?? {})).filter((one) => !lasting.test(one));
      if (left.length === 0 || Date.now() > deadline) return left;
    }
  } finally {
    await connection.close();
  }
}
