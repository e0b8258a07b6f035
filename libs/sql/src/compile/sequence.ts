import { resolveSettings } from '@spillway/policy';
import { planQuery } from '../query/plan-select.ts';
import { Selection } from '../query/selection.ts';
import { locating } from '../syntax/location.ts';
import { callIn, leavesOf, type Call, type If, type Named, type Select, type Statement } from '../syntax/statements.ts';
import { fold } from '../tables/names.ts';
import type { Block } from './block.ts';
import { planCall } from './calls/calls.ts';
import { assignedBy, planChoice, reachesOn } from './choices.ts';
import { planAssert } from './conditions.ts';
import { cachedOf, planInsert } from './external-tables.ts';
import { Effects, Ordering } from './ordering.ts';
import { StatementBuilder, type Cached, type CachedTables, type Unit } from './statement-builder.ts';

function isBarrier(leaf: Statement): boolean {
  return ['set', 'assert', 'return'].includes(leaf.kind) || callIn(leaf)?.callee.kind === 'variable';
}

/** Plans statements into one block. */
export class Sequence {
  private readonly ordering = new Ordering();

  constructor(
    private readonly unit: Unit,
    private readonly block: Block,
    private readonly cachedTables: CachedTables,
    /** Takes in what the statements read and write. */
    private readonly effects: Effects,
  ) {}

  /** Gives the table that they return. With no RETURN it gives the last that one of them made, or else `last`. */
  async plan(statements: readonly Statement[], last?: Cached): Promise<Cached | undefined> {
    for (const [at, statement] of statements.entries()) {
      const { block } = this;
      const builder = new StatementBuilder(
        this.unit,
        block,
        this.cachedTables,
        new Effects(),
        statement.location,
        statement.kind,
      );
      const before = block.entries.length;
      const takesRest = statement.kind === 'if' && reachesOn(statement);
      const made = takesRest
        ? await this.planWithRest(builder, statement, statements.slice(at + 1), last)
        : await this.planOne(builder, statement);
      const works = block.entries.slice(before).filter((entry) => 'add' in entry);
      this.ordering.add(works, builder.effects, leavesOf(statement).some(isBarrier));
      this.effects.include(builder.effects);
      if (takesRest || statement.kind === 'return') return made;
      last = made ?? last;
    }
    return last;
  }

  private async planOne(builder: StatementBuilder, statement: Statement): Promise<Cached | undefined> {
    switch (statement.kind) {
      case 'select':
        return planSource(builder, statement);
      case 'call': {
        const { callee, isAsync } = statement;
        const called = await planCall(callee.kind === 'name' ? builder.named(callee.text) : builder, statement, false);
        return isAsync ? undefined : called;
      }
      case 'cache':
        return this.assign(
          statement.table.text,
          await planSource(builder.named(statement.table.text), statement.source),
        );
      case 'return':
        return statement.source && planSource(builder, statement.source);
      case 'if':
        return this.planAssignment(builder, statement);
      case 'insert': {
        const insert = builder.named(`insert ${statement.table.text}`);
        planInsert(insert, statement, await planSource(insert.helper('rows'), statement.source));
        return undefined;
      }
      case 'assert':
        await planAssert(builder, statement.condition);
        return undefined;
      case 'set': {
        const { name, value } = statement;
        locating(value.location, () => resolveSettings({ [name]: value.text }, undefined));
        this.block.entries.push({ variable: name, value: value.text });
        return undefined;
      }
    }
  }

  private async planAssignment(builder: StatementBuilder, choice: If): Promise<Cached | undefined> {
    const table = assignedBy(choice);
    const chosen = await planChoice(table ? builder.named(table.text) : builder, choice, async (statement, block) => {
      const cachedTables = new Map(this.cachedTables);
      if (statement) await new Sequence(this.unit, block, cachedTables, builder.effects).plan([statement]);
      return table && cachedTables.get(fold(table.text));
    });
    return table && this.assign(table.text, chosen);
  }

  private planWithRest(
    builder: StatementBuilder,
    choice: If,
    rest: readonly Statement[],
    last: Cached | undefined,
  ): Promise<Cached> {
    assignedBy(choice);
    return planChoice(builder, choice, (statement, block) =>
      new Sequence(this.unit, block, new Map(this.cachedTables), builder.effects).plan(
        statement ? [statement, ...rest] : rest,
        last,
      ),
    );
  }

  private assign(name: string, { work, columns }: Cached): Cached {
    this.cachedTables.set(fold(name), { name, work, columns });
    return { work, columns };
  }
}

async function planSource(builder: StatementBuilder, source: Named | Select | Call): Promise<Cached> {
  if (source.kind === 'name') return cachedOf(builder, builder.table(source), source.location);
  if (source.kind === 'call') return planCall(builder, source, true);
  const selection = await Selection.of(source, builder);
  return planQuery(builder, selection, selection.root);
}
