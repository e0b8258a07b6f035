import { bundleCode } from '../../scripts/bundle-code.ts';

/** Builds `dist` for the tests that start real processes. */
export default async function setup(): Promise<void> {
  try {
    await bundleCode();
  } catch (error) {
    // One library's tests can still run while another is half written. `npm test` builds first, and stops there.
    console.warn(`dist is out of date, because the build failed:\n${String(error)}`);
  }
}
