import { expect, it, vi } from 'vitest';

it('keeps a leading U+FEFF and a lone surrogate, also where msgpackr has no native addon', async () => {
  vi.stubEnv('MSGPACKR_NATIVE_ACCELERATION_DISABLED', 'true');
  const { isNativeAccelerationEnabled } = await import('msgpackr');
  const { decode, encode } = await import('./codec.ts');
  const marked = `\ufeff${'a'.repeat(70)}`;
  const value = [marked, { [marked]: 1 }, new RegExp('\ud800', 'g')];

  expect(isNativeAccelerationEnabled).toBe(false);
  expect(decode(encode(value))).toStrictEqual(value);
});
