import { rmSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { bundleCode } from './bundle-code.ts';
import { bundleDashboard } from './bundle-dashboard.ts';
import { dist } from './dist.ts';

const { values } = parseArgs({ options: { clean: { type: 'boolean' }, 'no-types': { type: 'boolean' } } });

try {
  if (values.clean) rmSync(dist, { recursive: true, force: true });
  await Promise.all([bundleCode(), bundleDashboard()]);
  if (!values['no-types']) {
    // Loading the TypeScript compiler takes longer than bundling the code.
    const { bundleTypes } = await import('./bundle-types.ts');
    await bundleTypes();
  }
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
