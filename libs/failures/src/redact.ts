/** What stands in for a credential. */
export const redacted = '[redacted]';

const secretWords = [
  'password|passwd|pwd|passphrase|secret|(?<!unexpected )token|credentials?|authorization|cookies?|signature',
  '(?:api|access|account|app|private|secret|signing|subscription)[-_ ]?key',
  '(?<![a-z])(?:auth|pass|sig|jwt|appid|session[-_]?id)',
].join('|');

const secretName = new RegExp(`(?:${secretWords})$`, 'i');

/** Keys that are known by their form, whatever text is around them. */
const keyForms = [
  /\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|gsk_|AIza)[\w*-]{16,}/,
  /\b(?:AKIA|ASIA)[A-Z\d]{16}\b/,
  /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/,
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/,
  /(?<=hooks\.slack\.com\/services\/|discord\.com\/api\/webhooks\/|api\.telegram\.org\/bot)[\w/:-]+/,
]
  .map(({ source }) => source)
  .join('|');

type Rule = readonly [pattern: RegExp, isCredential?: (value: string) => boolean];

/** In each pattern the first group is what leads up to a credential, and the rest of the match is the credential. */
const rules: readonly Rule[] = [
  [new RegExp(`()(?:${keyForms})`, 'g')],
  // A URL's user and password. A password that was not escaped may hold any sign, but a port is no password,
  // and neither is the placeholder in a message that gives advice.
  [/(:\/\/)(?!user:password@)(?:[^\s/:["]{0,256}:(?!\d+[/?#"',])\S{1,512}|[^\s/?#"',]{1,512})(?=@)/g],
  // name="value", 'name': 'value', and the same inside a JSON string.
  [new RegExp(`((?:${secretWords})\\\\?["']?\\s?[:=]\\s?(\\\\?["']))(?:(?!\\2)(?:\\\\.|.)){2,}`, 'gi')],
  [/(\b(?:authorization|cookie)(?:: ?|=))(?:\w+ (?=\S{8})|[\w.-]+=)[^\r\n"']+/gi],
  // Before the rules that would take the word "Bearer" for the value. "Basic authentication" is ordinary prose.
  [/(\b(?:Bearer|Basic) )[^\s,;"']+/gi, looksRandom],
  [new RegExp(`((?:${secretWords})=|[?&]key=|--(?:password|token) )[^\\s&;"']+`, 'gi')],
  // This is also ordinary prose, as in "password: Required".
  [new RegExp(`((?:${secretWords})(?: provided)?(?:: ?| = ))[^\\s,;"']+`, 'gi'), looksRandom],
  // A long value in a query may be a credential under any name.
  [/([?&][\w.-]{1,64}=)[^\s&#"']{20,}/g],
];

/** Most text has none of these, and skips the rules. */
const hint = new RegExp(`[=@]|${secretWords}|Bearer|Basic|${keyForms}`, 'i');

let fromEnvironment: readonly string[] | undefined;

/** Whether a field, a header or a variable of this name holds a credential. */
export function isSecretName(name: string): boolean {
  return secretName.test(name);
}

/** Whether `value` is unlike a word, so that it can be removed wherever it occurs. */
export function looksRandom(value: string): boolean {
  return value.length >= 20 || (value.length >= 7 && /\d/.test(value) && /[a-z]/i.test(value));
}

/**
 * `text` without credentials: those that its wording or their form gives away, those in `known`, and the values of
 * environment variables with names such as `OPENAI_API_KEY`. The environment is read once, at the first call.
 */
export function redact(text: string, known: readonly string[] = []): string {
  fromEnvironment ??= Object.entries(process.env).flatMap(([name, value = '']) =>
    /_KEY$/.test(name) || (isSecretName(name) && !name.endsWith('PWD')) ? unlessPath(value) : [],
  );
  for (const secret of known) text = text.replaceAll(secret, redacted);
  for (const secret of fromEnvironment) text = text.replaceAll(secret, redacted);
  if (!hint.test(text)) return text;
  for (const [pattern, isCredential] of rules) {
    text = text.replace(pattern, (found, lead: string) =>
      isCredential?.(found.slice(lead.length)) === false ? found : lead + redacted,
    );
  }
  return text;
}

/** A variable such as `GOOGLE_APPLICATION_CREDENTIALS` names a file. */
function unlessPath(value: string): string[] {
  return looksRandom(value) && !/^\.{0,2}\/[\w./-]+$/.test(value) ? [value] : [];
}
