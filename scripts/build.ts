import { parseArgs } from 'node:util';
import { bundleCode } from './bundle-code.ts';
import { bundleDashboard } from './bundle-dashboard.ts';

const { values } = parseArgs({ options: { 'no-types': { type: 'boolean' } } });

try {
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
