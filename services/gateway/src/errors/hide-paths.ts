export const hiddenPath = '[path]';

/** Up to white space or a quote, and without the punctuation that ends it. */
const name = String.raw`[^\s'"\x60<>|]*[^\s'"\x60<>|,;)\]}.:]`;
/** A folder's name may have spaces, if a separator follows within two words. */
const rest = String.raw`${name}(?:(?: (?![.~])[^\s'"/\\:]+){1,2}[/\\]${name})*`;
const root = String.raw`(?:file:/+|(?:~|\.\.?)?/|\.\.?\\|[A-Za-z]:[/\\]|\\\\)`;
const extension = 'csv|tsv|jsonl?|parquet|sql|[cm]?[jt]sx?|txt|log|ya?ml|toml|env|pem|key|db|gz';

/** What looks like a path, and is an address, a route or a pattern such as /^a+$/. */
const kept = String.raw`(?<![\w+.-])(?!file:|sqlite|unix)[a-z][\w+.-]+://(?!/)[^\s'"]*|\b(?:GET|HEAD|POST|PUT|PATCH|DELETE) /\S*|/\^\S*`;
const paths = [
  // As Node words the errors of files, whatever the path is like: ENOENT: no such file or directory, open 'rates'
  String.raw`(?<=\bE[A-Z]+: [a-z/ -]{1,60}, [a-z]{1,20} ')[^\n]*(?=')`,
  String.raw`(?<=')${root}[^'\n]+(?=')`,
  String.raw`(?<=")${root}[^"\n]+(?=")`,
  String.raw`(?<![\p{L}\p{N}_/\\.*~)\]}<#-])${root}${rest}`,
  String.raw`(?<![\p{L}\p{N}_/\\.@-])[\p{L}\p{N}_.@-]+[/\\][\p{L}\p{N}_/\\.@-]*\.(?:${extension})\b`,
];
const pathOrKept = new RegExp(`(${kept})|${paths.join('|')}`, 'gu');

/** A line of a stack trace, from JavaScript, Java or Python. */
const frame = /\n[ \t]+(?:at [^\n]*(?:\)|:\d+|<anonymous>)(?: \{)?$|File "[^\n]*)/gm;

/**
 * `text` without the lines of a stack trace, and with `[path]` for each path of a file. The text may come from another
 * machine, so a path is known by its look alone. URLs are kept.
 */
export function hidePaths(text: string): string {
  return text.replace(frame, '').replace(pathOrKept, (_, address?: string) => address ?? hiddenPath);
}
