import { resolveSettings } from '@spillway/policy';
import { planQuery } from '../query/plan-select.ts';
import { Selection } from '../query/selection.ts';
import { locating } from '../syntax/place.ts';
import { callIn, leavesOf, type Call, type If, type Named, type Select, type Statement } from '../syntax/statements.ts';
import { fold } from '../tables/names.ts';
import type { Block } from './block.ts';
import { planCall } from './calls/calls.ts';
import { assignedBy, planChoice, reachesOn } from './choices.ts';
import { planAssert } from './conditions.ts';
import { cachedOf, planInsert } from './external-tables.ts';
import { Effects, Ordering } from './ordering.ts';
import { Site, type Cached, type Scope, type Unit } from './site.ts';

function isBarrier(leaf: Statement): boolean {
  return ['set', 'assert', 'return'].includes(leaf.kind) || callIn(leaf)?.callee.kind === 'variable';
}

/** Plans statements into one block. */
export class Sequence {
  private readonly ordering = new Ordering();

  constructor(
    private readonly unit: Unit,
    private readonly block: Block,
    private readonly scope: Scope,
    /** Takes in what the statements read and write. */
    private readonly effects: Effects,
  ) {}

  /** Gives the table that they return. With no RETURN it gives the last that one of them made, or else `last`. */
  async plan(statements: readonly Statement[], last?: Cached): Promise<Cached | undefined> {
    for (const [at, statement] of statements.entries()) {
      const { block } = this;
      const site = new Site(this.unit, block, this.scope, new Effects(), statement.place, statement.kind);
      const before = block.entries.length;
      const takesRest = statement.kind === 'if' && reachesOn(statement);
      const made = takesRest
        ? await this.planWithRest(site, statement, statements.slice(at + 1), last)
        : await this.planOne(site, statement);
      const works = block.entries.slice(before).filter((entry) => 'add' in entry);
      this.ordering.add(works, site.effects, leavesOf(statement).some(isBarrier));
      this.effects.include(site.effects);
      if (takesRest || statement.kind === 'return') return made;
      last = made ?? last;
    }
    return last;
  }

  private async planOne(site: Site, statement: Statement): Promise<Cached | undefined> {
    switch (statement.kind) {
      case 'select':
        return planSource(site, statement);
      case 'call': {
        const { callee, isAsync } = statement;
        const called = await planCall(callee.kind === 'name' ? site.named(callee.text) : site, statement, false);
        return isAsync ? undefined : called;
      }
      case 'cache':
        return this.assign(statement.table.text, await planSource(site.named(statement.table.text), statement.source));
      case 'return':
        return statement.source && planSource(site, statement.source);
      case 'if':
        return this.planAssignment(site, statement);
      case 'insert': {
        const insert = site.named(`insert ${statement.table.text}`);
        planInsert(insert, statement, await planSource(insert.helper('rows'), statement.source));
        return undefined;
      }
      case 'assert':
        await planAssert(site, statement.condition);
        return undefined;
      case 'set': {
        const { name, value } = statement;
        locating(value.place, () => resolveSettings({ [name]: value.text }, undefined));
        this.block.entries.push({ variable: name, value: value.text });
        return undefined;
      }
    }
  }

  private async planAssignment(site: Site, choice: If): Promise<Cached | undefined> {
    const table = assignedBy(choice);
    const chosen = await planChoice(table ? site.named(table.text) : site, choice, async (statement, block) => {
      const scope = new Map(this.scope);
      if (statement) await new Sequence(this.unit, block, scope, site.effects).plan([statement]);
      return table && scope.get(fold(table.text));
    });
    return table && this.assign(table.text, chosen);
  }

  private planWithRest(site: Site, choice: If, rest: readonly Statement[], last: Cached | undefined): Promise<Cached> {
    assignedBy(choice);
    return planChoice(site, choice, (statement, block) =>
      new Sequence(this.unit, block, new Map(this.scope), site.effects).plan(
        statement ? [statement, ...rest] : rest,
        last,
      ),
    );
  }

  private assign(name: string, { work, columns }: Cached): Cached {
    this.scope.set(fold(name), { name, work, columns });
    return { work, columns };
  }
}

async function planSource(site: Site, source: Named | Select | Call): Promise<Cached> {
  if (source.kind === 'name') return cachedOf(site, site.table(source), source.place);
  if (source.kind === 'call') return planCall(site, source, true);
  const selection = await Selection.of(source, site);
  return planQuery(site, selection, selection.root);
}
