import {
  EOF,
  tokenLabel,
  tokenMatcher,
  type IParserErrorMessageProvider,
  type IToken,
  type TokenType,
} from 'chevrotain';
import { distance } from 'fastest-levenshtein';

function unexpected(found: IToken | undefined, expected: readonly TokenType[]): string {
  const labels = [...new Set(expected.map(tokenLabel))];
  const wanted = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(labels);
  if (!found || found.tokenType === EOF) return `The text ends where ${wanted} should come. Add it.`;
  const image = found.image.slice(0, 40);
  const meant = labels.find(
    (label) => /^\w{3,}$/.test(label) && distance(label, image.toUpperCase()) <= label.length / 3 + 0.5,
  );
  const shown = image.startsWith("'") ? image : `'${image}'`;
  return meant ? `${shown} is not known here. Did you mean ${meant}?` : `Found ${shown} where ${wanted} should come.`;
}

/** With two tokens of lookahead, the first may be right and the second at fault. */
function noPath(actual: readonly IToken[], paths: readonly TokenType[][]): string {
  const [first] = actual;
  const begun = paths.filter(([type]) => first && type && tokenMatcher(first, type)).flatMap((path) => path[1] ?? []);
  if (begun.length > 0 && actual[1]) return unexpected(actual[1], begun);
  return unexpected(
    first,
    paths.flatMap((path) => path[0] ?? []),
  );
}

export const syntaxMessages: IParserErrorMessageProvider = {
  buildMismatchTokenMessage: ({ actual, expected }) => unexpected(actual, [expected]),
  buildNotAllInputParsedMessage: ({ firstRedundant }) => unexpected(firstRedundant, [EOF]),
  buildNoViableAltMessage: ({ actual, expectedPathsPerAlt }) => noPath(actual, expectedPathsPerAlt.flat()),
  buildEarlyExitMessage: ({ actual, expectedIterationPaths }) => noPath(actual, expectedIterationPaths),
};
