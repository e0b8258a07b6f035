import { StepActor } from '../step/actor.ts';

/** Hands on its input, unless its handler throws. */
export class AssertActor extends StepActor {
  override takeResult(): void {
    this.succeed(this.input);
  }
}
