const flags: Readonly<Record<string, string>> = {
  'header to true': '--header',
  'header to false': '--no-header',
  'quote to false': '--no-quote',
  skipLines: '--skip-lines',
  nullValues: '--null-values',
  dateFormat: '--date-format',
};

/** Text from the file, which is in quotes; an option's name; or an ordinary word, where it stands for an option. */
const mentions = new RegExp(
  [
    String.raw`"(?:[^"\\]|\\.)*"`,
    `(?<= )(?:${Object.keys(flags).join('|')})`,
    String.raw`(?<=\b(?:[Ss]et|check|Correct|in|with) )(?<word>format|encoding|delimiter|decimal|columns)\b`,
  ].join('|'),
  'g',
);

/** The readers name their options as the library spells them. */
export function withFlags(message: string): string {
  return message.replace(mentions, (found, word?: string) => (word ? `--${word}` : (flags[found] ?? found)));
}
