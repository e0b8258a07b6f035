/** A server's clock, as far as asking it now and then can tell. In between, it runs on a steady clock. */
export class ServerClock {
  private offset: number;
  private checking: Promise<void> | undefined;

  /** `ask` resolves with the server's date, in whole milliseconds. `guess` stands for as long as the answers allow it. */
  constructor(
    private readonly elapsed: () => number,
    private readonly ask: () => Promise<number>,
    guess: number,
  ) {
    this.offset = guess - elapsed();
  }

  date(): number {
    return Math.floor(this.elapsed() + this.offset);
  }

  /** Rejects as `ask` does. Callers share a check that is under way. */
  check(): Promise<void> {
    return (this.checking ??= this.sampleUntilSure().finally(() => (this.checking = undefined)));
  }

  /** A slow answer corrects the clock only roughly, so another follows. */
  private async sampleUntilSure(): Promise<void> {
    if (await this.sample()) await this.sample();
  }

  /**
   * The server read its clock between the question and the answer. The offset moves only if it is outside those bounds, so a busy
   * process or network does not disturb it. Resolves with whether it moved.
   */
  private async sample(): Promise<boolean> {
    const askedAt = this.elapsed();
    const date = await this.ask();
    const [least, most] = [date - this.elapsed(), date + 1 - askedAt];
    if (this.offset >= least && this.offset <= most) return false;
    this.offset = (least + most) / 2;
    return true;
  }
}
