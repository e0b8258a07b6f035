import { openRuntime, type RuntimeOptions } from 'spillway';
import { tiny } from './tiny.ts';

const runtime = await openRuntime({ ...(JSON.parse(process.argv[2] ?? '{}') as RuntimeOptions), pipelines: [tiny] });
console.log((await runtime.run(tiny, null)).value);
await runtime.close();
