import { expect, it } from 'vitest';
import { nameOfType } from '../from-values/fit.ts';
import { parseDeclared } from './parse-type.ts';

const parse = (text: string) => parseDeclared({ a: text }, (problem) => new Error(problem));

it.each([
  ['integer', 'int64'],
  ['float[][]', 'float32[][]'],
  [' decimal( 38, 38 )[] ', 'decimal(38,38)[]'],
  [
    'map(text,{größe:number,"zip code":text,2023:date}[])',
    'map(text, { größe: float64, zip code: text, 2023: date }[])',
  ],
])('reads %s', (text, name) => {
  expect(parse(text).map(({ type }) => nameOfType(type))).toEqual([name]);
});

it.each([
  ['string', 'which is not known. Choose from: text, integer,'],
  ['constructor[]', 'in which constructor is not known.'],
  ['', 'which ends where a type should be.'],
  ['decimal', "which ends where '(' should be."],
  ['decimal(39,2)', 'but a decimal has 1 to 38 digits.'],
  ['decimal(2,10)', 'but a decimal has 1 to 38 digits.'],
  ['float[1536]', "which has '[' where the end should be."],
  ['{}', "which has '}' where a field's name should be."],
  ['{ a: text, a: date }', 'which has the field a twice.'],
  ['{a:'.repeat(40), 'which nests more than 32 deep.'],
])('refuses %s', (text, problem) => {
  expect(() => parse(text)).toThrow(`the column 'a' has the type '${text}', ${problem}`);
});
