/** Every choice that the network makes. */
export interface Weather {
  /** The time of one hop. Hops on one connection keep their order. */
  latencyMs(): number;
  /** 0 for most messages. Otherwise how long this one is held up, out of order; `Infinity` if it is lost. */
  mishapMs(isWordOnLease: boolean): number;
  /** Whether a queue message, or a word about its lease, arrives a second time. */
  repeats(): boolean;
  pick<T>(choices: readonly T[]): T;
}

export function fairWeather(): Weather {
  return {
    latencyMs: () => 0,
    mishapMs: () => 0,
    repeats: () => false,
    pick: <T>(choices: readonly T[]) => choices[Math.floor(Math.random() * choices.length)] as T,
  };
}
