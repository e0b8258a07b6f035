import { DefinitionError, UsageError } from '@spillway/base';
import { refuseCycle } from '@spillway/graph';
import { Datum, digest, Fields, nothing, rowCount, type Value } from '@spillway/values';
import { Container } from '../../body/container.ts';
import type { Effects } from '../../kernel/chart.ts';
import { rowsOrNone } from '../../kernel/expect-rows.ts';
import { entering } from '../../kernel/frame.ts';
import { noLosses, type Succeeded } from '../../kernel/outcome.ts';
import type { ActorSetup } from '../../kernel/roles.ts';
import { callChart } from './chart.ts';

type Submitted = Readonly<{ type: 'child.submitted'; id: string }>;
type CallEvent = Submitted | Readonly<{ type: 'request.stored' }>;

/** Runs another pipeline inside this run, for a call or for one partition. An async call submits it as a run of its own. */
export class CallActor extends Container<CallEvent> implements Effects<typeof callChart.config> {
  constructor(setup: ActorSetup) {
    super(callChart, setup);
  }

  isAsync(): boolean {
    return this.options.async ?? false;
  }

  runCallee(): void {
    const { node, run, frame, input } = this;
    const callee = run.host.registry.calleeOf(node, this.options.pipeline);
    refuseCycle(node, frame.callers, callee.name);
    const earlier = this.log.past?.detail.callee;
    if (earlier !== undefined && earlier !== callee.name) {
      throw new DefinitionError(
        `${node.key}: it has already run '${earlier}', so a replay cannot make it run '${callee.name}'. Submit a new run.`,
      );
    }
    this.record({ callee: callee.name, rowsIn: rowCount(input) });
    const others = this.setup.inherited?.others;
    const entry =
      others instanceof Fields ? new Fields(new Map(others.fields).set(this.options.by ?? '', input as Value)) : input;
    this.startBody(callee.body, entry, entering(frame, callee, run.environment));
  }

  override endAsBody({ outcome }: { readonly outcome: Succeeded }): void {
    if (this.kind === 'part') rowsOrNone(outcome.value, `The result of ${this.calleeName}`);
    this.succeed(outcome.value ?? nothing, outcome.losses);
  }

  recordRequest(): void {
    // The child's key is made of the input's place in the journal, which must therefore be stored first.
    this.run.journal.refOf(this.input);
    this.record({ callee: this.calleeName });
    this.expect(Promise.resolve(this.run.committed()).then(() => ({ type: 'request.stored' })));
  }

  submitChild(): void {
    const { node, run, path } = this;
    const input = this.input as Value;
    const key = digest([run.id, path, run.journal.salt, run.journal.stampOf([input])]);
    const options = { key, params: this.frame.params, parent: run.id, trace: run.spans?.at(path) };
    const submit = async (): Promise<Submitted> => {
      try {
        return { type: 'child.submitted', id: await run.host.submitChild(this.calleeName, input, options) };
      } catch (error) {
        throw error instanceof UsageError ? new DefinitionError(`${node.key}: ${error.message}`) : error;
      }
    };
    this.expect(submit());
  }

  giveChildId({ id }: Submitted): void {
    this.setOutcome({ type: 'succeeded', value: Datum.of(id), losses: noLosses });
  }

  private get calleeName(): string {
    return this.node.callee?.name ?? this.options.pipeline ?? '';
  }
}
