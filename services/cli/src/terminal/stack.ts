const thisInstall = new URL('.', import.meta.url).href;
const notTheUsers = /node_modules\/spillway\/|[ (]node:|\(<anonymous>\)$/;

/** Without the runtime's frames below the handler, of which there are some twenty. */
export function handlerStack(stack: string): string {
  const isRuntimes = (line: string): boolean =>
    /^\s+at /.test(line) && (line.includes(thisInstall) || notTheUsers.test(line));
  const lines = stack.split('\n');
  return lines.slice(0, lines.findLastIndex((line) => !isRuntimes(line)) + 1).join('\n');
}
