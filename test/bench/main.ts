import { availableParallelism, cpus } from 'node:os';
import { cache } from './cache.ts';
import { commits } from './commits/index.ts';
import { peers } from './contest/side-by-side.ts';
import { core } from './core/index.ts';
import { listings } from './listings.ts';
import { http } from './http.ts';
import { protection } from './protection.ts';
import { rows } from './rows.ts';
import { scaling } from './scaling.ts';
import { sql } from './sql.ts';
import { tables } from './tables/index.ts';
import { takeover } from './takeover.ts';
import { throughput } from './throughput.ts';
import { wide } from './wide/index.ts';

// Arguments are patterns; a benchmark runs if its name matches them all.
const patterns = process.argv.slice(2).map((text) => new RegExp(text));
const all = [
  ...peers,
  ...throughput,
  ...commits,
  ...rows,
  ...takeover,
  ...scaling,
  ...http,
  ...listings,
  ...protection,
  ...sql,
  ...wide,
  ...core,
  ...tables,
  ...cache,
];
const chosen = all.filter(({ name }) => patterns.every((pattern) => pattern.test(name)));
if (chosen.length === 0) throw new Error(`Nothing matches. Choose from:\n${all.map(({ name }) => name).join('\n')}`);

console.log(`Node ${process.version}, ${availableParallelism()} cores, ${cpus()[0]?.model}`);
const width = Math.max(...chosen.map(({ name }) => name.length));
for (const { name, measure } of chosen) console.log(`${name.padEnd(width)}  ${await measure()}`);
