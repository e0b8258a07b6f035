import { createToken, Lexer, type IToken, type TokenType } from 'chevrotain';
import { errorAt, type SqlFile } from './location.ts';

const maxDepth = 40;

/** Whatever a SELECT may hold, besides parentheses. */
export const Inner = createToken({ name: 'Inner', pattern: Lexer.NA, label: 'more of the SELECT' });
export const Name = createToken({ name: 'Name', pattern: Lexer.NA, label: 'a name', categories: Inner });

/** Chevrotain cannot analyse Unicode classes, so patterns are given as functions. */
function token(
  name: string,
  label: string,
  pattern: RegExp,
  more?: { categories?: TokenType; group?: string },
): TokenType {
  const match = (text: string, offset: number): RegExpExecArray | null => {
    pattern.lastIndex = offset;
    return pattern.exec(text);
  };
  return createToken({ name, label, pattern: match, line_breaks: false, ...more });
}

const skipped = { group: Lexer.SKIPPED };
const Space = token('Space', 'space', /\s+|--[^\r\n]*|\/\*[^]*?\*\//y, skipped);
export const Text = token('Text', "'text in quotes'", /'[^']*(?:''[^']*)*'/y, { categories: Inner });
export const Quoted = token('Quoted', 'a name', /`[^`]*(?:``[^`]*)*`|"[^"]*(?:""[^"]*)*"/y, { categories: Name });
const Unclosed = token('Unclosed', 'a quote', /(?:['"`]|\/\*)[^]*/y);
export const Digits = token('Digits', 'a whole number', /\d+/y, { categories: Inner });
const Word = token('Word', 'a name', /[\p{L}_][\p{L}\p{M}\p{N}_$]*/uy, { categories: Name });
const Other = token('Other', 'a symbol', /[^]/uy, { categories: Inner });

function symbol(name: string, image: string, categories?: TokenType): TokenType {
  return createToken({ name, label: `'${image}'`, pattern: image, ...(categories && { categories }) });
}

export const symbols = {
  open: symbol('Open', '('),
  close: symbol('Close', ')'),
  semicolon: symbol('Semicolon', ';'),
  comma: symbol('Comma', ',', Inner),
  equals: symbol('Equals', '=', Inner),
  less: symbol('Less', '<', Inner),
  greater: symbol('Greater', '>', Inner),
  minus: symbol('Minus', '-', Inner),
};

const reserved = ['CALL', 'FROM', 'GET', 'GET_OR_DEFAULT', 'PRIMARY', 'SELECT', 'VALUES', 'WITH'] as const;
const unreserved = [
  ...['API', 'ARRAY', 'AS', 'ASSERT', 'ASYNC', 'BY', 'CACHE', 'CREATE', 'DEFINE', 'ELSE', 'ENFORCED', 'EXISTS'],
  ...['FUNCTION', 'IF', 'IMPORT', 'INPUT', 'INSERT', 'INTO', 'KEY', 'LIKE', 'NOT', 'OR', 'PARTITION', 'REPLACE'],
  ...['RETURN', 'SET', 'SIZE', 'SQL', 'TABLE', 'THEN', 'TIMEIN'],
] as const;

export const keywords = Object.fromEntries(
  [...reserved, ...unreserved].map((name) => {
    const categories = (reserved as readonly string[]).includes(name) ? Inner : Name;
    return [name, createToken({ name, label: name, pattern: Lexer.NA, categories })];
  }),
) as Record<(typeof reserved)[number] | (typeof unreserved)[number], TokenType>;

export const vocabulary = [
  ...[Space, Text, Quoted, Unclosed, Digits, Word, ...Object.values(symbols), Other],
  ...[Inner, Name, ...Object.values(keywords)],
];

const lexer = new Lexer(vocabulary, { positionTracking: 'onlyOffset', safeMode: true });

/** Throws a located error for an unclosed quote or comment, and for nesting that would overflow a parser's stack. */
export function tokenize(file: SqlFile): IToken[] {
  const { tokens } = lexer.tokenize(file.text);
  let depth = 0;
  for (const each of tokens) {
    const { image, startOffset: offset, tokenType } = each;
    const keyword = tokenType === Word && (keywords as Record<string, TokenType | undefined>)[image.toUpperCase()];
    if (keyword) Object.assign(each, { tokenType: keyword, tokenTypeIdx: keyword.tokenTypeIdx });
    if (tokenType === Unclosed) {
      const [what, end] = image.startsWith('/') ? ['comment', '*/'] : ['quote', image.charAt(0)];
      throw errorAt({ file, offset }, `This ${what} is never closed. End it with ${end}.`);
    }
    if (/^(?:[([{]|case)$/i.test(image)) depth++;
    else if (/^(?:[)\]}]|end)$/i.test(image)) depth = Math.max(0, depth - 1);
    if (depth > maxDepth) {
      throw errorAt(
        { file, offset },
        `This is nested over ${maxDepth} deep. Move the inner part to a table or a function.`,
      );
    }
  }
  return tokens;
}

/** What a name or a text stands for. */
export function unquoted({ image, tokenType }: IToken): string {
  if (tokenType !== Text && tokenType !== Quoted) return image;
  const quote = image.charAt(0);
  return image.slice(1, -1).replaceAll(quote + quote, quote);
}
