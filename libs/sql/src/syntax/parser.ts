import { EmbeddedActionsParser, EOF, type IToken, type ParserMethod, type TokenType } from 'chevrotain';
import { errorAt, type SourceLocation, type SqlFile } from './location.ts';
import { selectText } from './select-text.ts';
import type * as S from './statements.ts';
import { syntaxMessages } from './syntax-messages.ts';
import { Digits, Inner, keywords as K, Name, symbols, Text, tokenize, unquoted, vocabulary } from './tokens.ts';

const { open, close, semicolon, comma, equals, less, greater, minus } = symbols;
const maxBytes = 1024 * 1024;

type Rule<T> = ParserMethod<[], T>;

/** Chevrotain runs each rule once on placeholders to learn the grammar, so what needs real tokens is inside `ACTION`. */
class Parser extends EmbeddedActionsParser {
  file: SqlFile = { name: '', text: '' };

  constructor() {
    super(vocabulary, { maxLookahead: 2, skipValidations: true, errorMessageProvider: syntaxMessages });
    this.performSelfAnalysis();
  }

  readonly items: Rule<S.Item[]> = this.RULE('items', () => {
    const items: S.Item[] = [];
    this.MANY({
      GATE: () => this.LA(1).tokenType !== EOF,
      DEF: () =>
        this.OR<unknown>([{ ALT: () => this.CONSUME(semicolon) }, { ALT: () => items.push(this.SUBRULE(this.item)) }]),
    });
    // Whatever is left starts no item, which this reports with the words that do.
    if (!this.RECORDING_PHASE && this.LA(1).tokenType !== EOF) this.item();
    return items;
  });

  private readonly item: Rule<S.Item> = this.RULE('item', () => {
    const item = this.OR<S.Item>([
      { ALT: () => this.SUBRULE(this.creation) },
      { ALT: () => this.SUBRULE(this.definedInput) },
      { ALT: () => ({ kind: 'import', location: this.keyword(K.IMPORT), path: this.word(Text) }) },
      { ALT: () => this.SUBRULE(this.statement) },
    ]);
    if (this.RECORDING_PHASE || this.LA(1).tokenType !== EOF) this.CONSUME(semicolon);
    return item;
  });

  private readonly creation: Rule<S.Item> = this.RULE('creation', () => {
    const location = this.keyword(K.CREATE);
    const onConflict = this.OPTION(() => this.keyword(K.OR, K.REPLACE)) ? 'replace' : 'refuse';
    return this.OR<S.Item>([
      {
        ALT: () => {
          this.keyword(K.SQL, K.FUNCTION);
          return { kind: 'function', location, onConflict, name: this.word(Name) };
        },
      },
      {
        ALT: () => {
          this.keyword(K.API);
          const name = this.word(Name, 1);
          this.keyword(K.WITH);
          return { kind: 'api', location, onConflict, name, callee: this.word(Name, 2) };
        },
      },
      {
        ALT: () => {
          this.keyword(K.TABLE);
          const keeps = this.OPTION1(() => this.keyword(K.IF, K.NOT, K.EXISTS));
          return { ...this.SUBRULE(this.table), location, onConflict: keeps ? 'keep' : onConflict };
        },
      },
    ]);
  });

  private readonly table: Rule<Omit<S.CreateTable, 'location' | 'onConflict'>> = this.RULE('table', () => {
    const name = this.word(Name);
    const columns: S.ColumnSyntax[] = [];
    let primaryKey: S.Word | undefined;
    this.list(0, () =>
      this.OR<unknown>([
        { GATE: () => !primaryKey, ALT: () => (primaryKey = this.SUBRULE(this.primaryKey)) },
        { ALT: () => columns.push(this.SUBRULE(this.column)) },
      ]),
    );
    this.keyword(K.WITH);
    const options = this.list(1, () => this.SUBRULE(this.setting));
    return { kind: 'table', name, columns, primaryKey, options } as const;
  });

  private readonly primaryKey: Rule<S.Word> = this.RULE('primaryKey', () => {
    this.keyword(K.PRIMARY, K.KEY, open);
    const column = this.word(Name);
    this.keyword(close);
    this.OPTION(() => this.keyword(K.NOT, K.ENFORCED));
    return column;
  });

  private readonly setting: Rule<[S.Word, S.Word]> = this.RULE('setting', (): [S.Word, S.Word] => {
    const name = this.word(Text);
    this.keyword(equals);
    return [name, this.word(Text, 1)];
  });

  private readonly column: Rule<S.ColumnSyntax> = this.RULE('column', () => {
    const name = this.word(Name);
    const location = this.here();
    let depth = 0;
    this.MANY(() => (this.keyword(K.ARRAY, less), depth++));
    const item = this.word(Name, 1);
    if (this.RECORDING_PHASE) this.OPTION(() => this.keyword(greater));
    else for (let closed = 0; closed < depth; closed++) this.keyword(greater);
    return { name, type: { location, text: `${'ARRAY<'.repeat(depth)}${item.text}${'>'.repeat(depth)}` } };
  });

  private readonly definedInput: Rule<S.Input> = this.RULE('definedInput', () => {
    const location = this.keyword(K.DEFINE, K.INPUT, K.TABLE);
    const name = this.word(Name);
    const shape = this.OR<S.Input['shape']>([
      { ALT: () => this.list(0, () => this.SUBRULE(this.column)) },
      { ALT: () => (this.keyword(K.LIKE), this.word(Name, 1)) },
    ]);
    return { kind: 'input', location, name, shape } as const;
  });

  private readonly statement: Rule<S.Statement> = this.RULE('statement', () =>
    this.OR<S.Statement>([
      { ALT: () => this.SUBRULE(this.cache) },
      { ALT: () => this.SUBRULE(this.choice) },
      { ALT: () => this.SUBRULE(this.insert) },
      { ALT: () => ({ kind: 'assert', location: this.keyword(K.ASSERT), condition: this.SUBRULE(this.select) }) },
      {
        ALT: () => {
          const location = this.keyword(K.SET);
          const setting = this.SUBRULE(this.setting);
          return this.ACTION(() => ({ kind: 'set', location, name: setting[0].text, value: setting[1] }));
        },
      },
      {
        ALT: () => {
          const location = this.keyword(K.RETURN);
          const source = this.OPTION(() =>
            this.OR1<S.Named | S.Select | S.Call>([
              { ALT: () => ({ kind: 'name', ...this.word(Name) }) },
              { ALT: () => this.SUBRULE(this.source) },
            ]),
          );
          return { kind: 'return', location, source };
        },
      },
      { ALT: () => this.SUBRULE1(this.source) },
    ]),
  );

  private readonly source: Rule<S.Select | S.Call> = this.RULE('source', () =>
    this.OR<S.Select | S.Call>([{ ALT: () => this.SUBRULE(this.call) }, { ALT: () => this.SUBRULE(this.select) }]),
  );

  private readonly cache: Rule<S.Statement> = this.RULE('cache', () => {
    const location = this.keyword(K.CACHE, K.TABLE);
    const table = this.word(Name);
    this.keyword(K.AS);
    return { kind: 'cache', location, table, source: this.SUBRULE(this.source) } as const;
  });

  private readonly choice: Rule<S.If> = this.RULE('choice', () => {
    const location = this.keyword(K.IF);
    const isTimed = this.OPTION(() => this.keyword(K.TIMEIN)) !== undefined;
    this.keyword(open);
    const condition = this.SUBRULE(this.select);
    this.keyword(close, K.THEN);
    const then = this.SUBRULE(this.branch);
    const otherwise = this.OPTION1(() => (this.keyword(K.ELSE), this.SUBRULE1(this.branch)));
    return { kind: 'if', location, isTimed, condition, then, otherwise } as const;
  });

  private readonly branch: Rule<S.Statement> = this.RULE('branch', () => {
    this.keyword(open);
    const statement = this.SUBRULE(this.statement);
    this.OPTION(() => this.keyword(semicolon));
    this.CONSUME(close, {
      ERR_MSG: "A side of an IF is one statement, so ')' must come here. For more, CALL a function.",
    });
    return statement;
  });

  private readonly insert: Rule<S.Insert> = this.RULE('insert', () => {
    const location = this.keyword(K.INSERT, K.INTO);
    const table = this.word(Name);
    const columns = this.OPTION(() => this.list(0, () => this.word(Name, 1)));
    return { kind: 'insert', location, table, columns, source: this.SUBRULE(this.select) } as const;
  });

  private readonly call: Rule<S.Call> = this.RULE('call', () => {
    const location = this.keyword(K.CALL);
    const callee = this.OR<S.Call['callee']>([
      { ALT: () => ({ kind: 'name', ...this.word(Name) }) },
      { ALT: () => this.SUBRULE(this.variable) },
    ]);
    const args: S.Call['args'][number][] = [];
    this.keyword(open);
    this.MANY_SEP({ SEP: comma, DEF: () => void args.push(this.SUBRULE(this.argument)) });
    this.keyword(close);
    const like = this.OPTION(() => {
      this.keyword(K.LIKE);
      return this.OR1<S.Call['like']>([
        { ALT: () => (this.keyword(K.FUNCTION), { of: 'function', name: this.word(Text) }) },
        { ALT: () => ({ of: 'table', name: this.word(Name, 1) }) },
      ]);
    });
    const partition = this.OPTION1(() => {
      this.keyword(K.PARTITION, K.BY);
      const table = this.word(Name, 2);
      this.keyword(K.SIZE);
      return { table, size: this.SUBRULE(this.amount) };
    });
    const isAsync = this.OPTION2(() => this.keyword(K.ASYNC)) !== undefined;
    return { kind: 'call', location, callee, args, like, partition, isAsync } as const;
  });

  private readonly argument: Rule<S.Call['args'][number]> = this.RULE('argument', () =>
    this.OR<S.Call['args'][number]>([
      { ALT: () => ({ kind: 'name', ...this.word(Name) }) },
      { ALT: () => ({ kind: 'literal', ...this.word(Text) }) },
      { ALT: () => this.SUBRULE(this.amount) },
    ]),
  );

  private readonly amount: Rule<S.Literal | S.Variable> = this.RULE('amount', () =>
    this.OR<S.Literal | S.Variable>([
      {
        ALT: () => {
          const location = this.here();
          const sign = this.OPTION(() => this.keyword(minus)) ? '-' : '';
          return { kind: 'literal', location, text: sign + this.word(Digits).text };
        },
      },
      { ALT: () => this.SUBRULE(this.variable) },
    ]),
  );

  private readonly variable: Rule<S.Variable> = this.RULE('variable', () => {
    const location = this.here();
    const words = this.OR<[S.Word, S.Word?]>([
      { ALT: () => (this.keyword(K.GET), this.consume(1, open), [this.word(Text)]) },
      {
        ALT: () => {
          this.keyword(K.GET_OR_DEFAULT, open);
          const key = this.word(Text, 1);
          this.keyword(comma);
          return [key, this.word(Text, 2)];
        },
      },
    ]);
    this.keyword(close);
    return this.ACTION(() => ({ kind: 'variable', location, name: words[0].text, fallback: words[1]?.text }) as const);
  });

  /** Only finds where a SELECT ends. DuckDB parses it. */
  private readonly select: Rule<S.Select> = this.RULE('select', () => {
    const location = this.here();
    const tokens: IToken[] = [];
    this.OR([
      ...[K.SELECT, K.WITH, K.VALUES, K.FROM].map((first) => ({ ALT: () => void tokens.push(this.CONSUME(first)) })),
      { ALT: () => this.SUBRULE(this.group, { ARGS: [tokens] }) },
    ]);
    this.SUBRULE(this.balanced, { ARGS: [tokens] });
    return { kind: 'select', location, text: this.ACTION(() => selectText(this.file, tokens)) } as const;
  });

  private readonly balanced: ParserMethod<[IToken[]], void> = this.RULE('balanced', (tokens: IToken[] = []) => {
    this.MANY(() =>
      this.OR([
        { ALT: () => void tokens.push(this.CONSUME(Inner)) },
        { ALT: () => this.SUBRULE(this.group, { ARGS: [tokens] }) },
      ]),
    );
  });

  private readonly group: ParserMethod<[IToken[]], void> = this.RULE('group', (tokens: IToken[] = []) => {
    tokens.push(this.CONSUME(open));
    this.SUBRULE(this.balanced, { ARGS: [tokens] });
    tokens.push(this.CONSUME(close));
  });

  private here(): SourceLocation {
    return this.locationOf(this.LA(1));
  }

  /** Takes these tokens, and gives the place of the first. */
  private keyword(...types: TokenType[]): SourceLocation {
    const location = this.here();
    for (const type of types) this.CONSUME(type);
    return location;
  }

  /** `index` tells apart the uses of one token in one rule. */
  private word(type: TokenType, index = 0): S.Word {
    const token = this.consume(index, type);
    return { text: unquoted(token), location: this.locationOf(token) };
  }

  private list<T>(index: 0 | 1, item: () => T): T[] {
    const items: T[] = [];
    this.consume(index, open);
    items.push(item());
    this.many(index + 5, () => (this.consume(index, comma), items.push(item())));
    this.consume(index, close);
    return items;
  }

  locationOf({ startOffset, tokenType }: IToken): SourceLocation {
    return { file: this.file, offset: tokenType === EOF ? this.file.text.trimEnd().length : startOffset };
  }
}

const parser = new Parser();

/** The items of a file, in order. For any other text it throws a `DefinitionError` with the place. */
export function parse(file: SqlFile): S.Item[] {
  if (Buffer.byteLength(file.text) > maxBytes) {
    throw errorAt(
      { file: { ...file, text: '' }, offset: 0 },
      'This is over 1 MiB of SQL. Split it, or move its data to a table.',
    );
  }
  parser.file = file;
  parser.input = tokenize(file);
  const items = parser.items();
  const [error] = parser.errors;
  if (error) throw errorAt(parser.locationOf(error.token), error.message);
  return items;
}
