import { describe, expect, it } from 'vitest';
import { delayBefore } from './backoff.ts';
import { retry } from './presets.ts';

const middle = () => 0.5;
const waits = (policy: Parameters<typeof delayBefore>[0], random = middle) =>
  [1, 2, 3, 4, 5].map((n) => delayBefore(policy, n, random));

describe('delayBefore', () => {
  it('P3: is d, d·n or d·2^(n−1)', () => {
    expect(waits(retry.fixed(5, 100))).toEqual([100, 100, 100, 100, 100]);
    expect(waits(retry.linear(5, 100))).toEqual([100, 200, 300, 400, 500]);
    expect(waits(retry.exponential(5, 100))).toEqual([100, 200, 400, 800, 1600]);
  });

  it('P3: stays at the cap, which is 30 s for the exponential presets', () => {
    expect(waits(retry.exponential(5, 100, 500))).toEqual([100, 200, 400, 500, 500]);
    expect(delayBefore(retry.exponential(5000), 5000, middle)).toBe(30_000);
  });

  it('P3: jitter scales each wait by 0.75 to 1.25, within the cap', () => {
    expect(waits(retry.jittered(5, 100, 900), () => 0)).toEqual([75, 150, 300, 600, 675]);
    expect(waits(retry.jittered(5, 100, 900), () => 0.999_999)).toEqual([125, 250, 500, 900, 900]);
  });

  it('never lets a cap that was not asked for cut the first wait', () => {
    expect(waits(retry.exponential(5, 120_000))[0]).toBe(120_000);
    expect(waits(retry.jittered(5, 120_000))[0]).toBe(120_000);
    expect(waits(retry.linear(5, 120_000))[0]).toBe(120_000);
    expect(waits({ initialDelayMs: 300_000 })[0]).toBe(300_000);
    expect(waits({ ...retry.fixed(5), initialDelayMs: 500 })[0]).toBe(500);
  });

  it('does not cut a fixed wait that is longer than the default cap', () => {
    expect(delayBefore(retry.fixed(1, 3_600_000), 1, middle)).toBe(3_600_000);
  });
});
