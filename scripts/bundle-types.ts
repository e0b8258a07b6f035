import { isAbsolute, join } from 'node:path';
import { rollup } from 'rollup';
import { dts } from 'rollup-plugin-dts';
import { libraries, root, writeToDist } from './dist.ts';

/** Writes the declarations of `dist`. What the modules share goes in one chunk, so that a class is one type in all. */
export async function bundleTypes(): Promise<void> {
  const bundle = await rollup({
    input: Object.fromEntries(Object.entries(libraries).map(([name, file]) => [name, join(root, file)])),
    external: (id) => !isAbsolute(id) && !/^(\.|@spillway\/|spillway(\/|$))/.test(id),
    plugins: [dts({ tsconfig: join(root, 'tsconfig.base.json') })],
  });
  const { output } = await bundle.generate({ entryFileNames: '[name].d.ts', chunkFileNames: 'shared-[name].d.ts' });
  for (const file of output) if (file.type === 'chunk') writeToDist(file.fileName, file.code);
  await bundle.close();
}
