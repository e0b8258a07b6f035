import { sqlName } from '@spillway/connectors/duckdb';
import type { IToken } from 'chevrotain';
import { errorAt, type SqlFile } from './location.ts';
import { keywords, Quoted, unquoted } from './tokens.ts';

/** DuckDB's parser cannot be interrupted, and recurses on long chains of operators. */
const maxTokens = 20_000;

/**
 * A SELECT's tokens as DuckDB spells them: names in double quotes, `ARRAY<INT>` as `INT[]`, and no comments. Spaces keep
 * each token at its offset, so that DuckDB's positions lead back to the file.
 */
export function selectText(file: SqlFile, tokens: readonly IToken[]): string {
  const start = tokens[0]?.startOffset ?? 0;
  if (tokens.length > maxTokens) {
    throw errorAt({ file, offset: start }, `This SELECT has over ${maxTokens} words. Move its data to a table.`);
  }
  let text = '';
  let end = start;
  let openArrays = 0;
  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at] as IToken;
    const { image, startOffset, tokenType } = token;
    if (image === '$' || image === '?') {
      throw errorAt(
        { file, offset: startOffset },
        `A SELECT takes no ${image} parameters. Read a variable with get('name').`,
      );
    }
    if (tokenType === keywords.ARRAY && tokens[at + 1]?.image === '<') {
      openArrays++;
      at++;
      continue;
    }
    if (startOffset > end) text = `${text} `.padEnd(startOffset - start);
    end = startOffset + image.length;
    if (image === '>' && openArrays > 0) {
      openArrays--;
      text += '[]';
    } else text += tokenType === Quoted ? sqlName(unquoted(token)) : image;
  }
  return text;
}
