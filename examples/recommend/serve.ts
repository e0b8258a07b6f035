import { startService } from './service.ts';

const { url } = await startService(Number(process.env.PORT ?? 8377));
console.log(`The ranking service is at ${url}.`);
