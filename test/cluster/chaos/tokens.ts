/** A token is `<run/unit/random>`: the mark of one call of a handler. */
export function tokensIn(text: string): string[] {
  return text.match(/<[\w-]+\/\w+\/\w{12}>/g) ?? [];
}

export function unitOf(token: string): string {
  return token.split('/')[1] ?? '';
}

export function runOf(token: string): string {
  return token.slice(1, token.indexOf('/'));
}
