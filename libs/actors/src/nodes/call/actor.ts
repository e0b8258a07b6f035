import { refuseCycle } from '@spillway/graph';
import { DefinitionError, UsageError } from '@spillway/base';
import { Datum, digest, Fields, nothing, rowCount, type Value } from '@spillway/values';
import { Container } from '../../kernel/container.ts';
import { rowsOrNone } from '../../kernel/expect-rows.ts';
import { entering } from '../../kernel/frame.ts';

/** Runs another pipeline inside this run: for a call, or for one partition. */
export class CallActor extends Container {
  /** For a partition: the inputs that are not cut. */
  others: Value | undefined;

  protected begin(): void {
    const { node, run, frame, input, others } = this;
    const callee = run.host.registry.calleeOf(node, this.options.pipeline);
    refuseCycle(node, frame.callers, callee.name);
    const earlier = this.past?.detail.callee;
    if (earlier !== undefined && earlier !== callee.name) {
      throw new DefinitionError(
        `${node.key}: it has already run '${earlier}', so a replay cannot make it run '${callee.name}'. Submit a new run.`,
      );
    }
    this.enter('body.started', { callee: callee.name, rowsIn: rowCount(input) });
    const entry =
      others instanceof Fields ? new Fields(new Map(others.fields).set(this.options.by ?? '', input as Value)) : input;
    this.runBody(callee.body, { entry, frame: entering(frame, callee, run.environment) }, (outcome) => {
      if (outcome.type === 'failed') return this.end(outcome);
      if (this.place.kind === 'part') rowsOrNone(outcome.value, `The result of ${callee.name}`);
      this.succeed(outcome.value ?? nothing, outcome.losses);
    });
  }
}

/** Submits another pipeline as a run of its own, and hands on that run's id. */
export class AsyncCallActor extends Container {
  protected begin(): void {
    const { node, run, path } = this;
    const input = this.input as Value;
    const callee = node.callee?.name ?? this.options.pipeline ?? '';
    const key = digest([run.id, path, run.salt, run.ledger?.stampOf([input])]);
    const submit = async (): Promise<string> => {
      const options = { key, params: this.frame.params, parent: run.id, trace: run.spans?.at(path) };
      try {
        return await run.host.submitChild(callee, input, options);
      } catch (error) {
        throw error instanceof UsageError ? new DefinitionError(`${node.key}: ${error.message}`) : error;
      }
    };
    this.enter('child.requested', { callee });
    run.afterCommit(() => this.tell(() => this.with(submit(), (id) => this.succeed(Datum.of(id)))));
  }
}
