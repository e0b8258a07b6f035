import { expect, it } from 'vitest';
import { wrap } from './handler.ts';

it('wrap says what is wrong when it is given no handler, as after a mistyped import', () => {
  expect(() => wrap(undefined as never, {})).toThrow('wrap: the first argument must be a function or a class.');
});
