import { PipelineError, type FailureKind } from '@spillway/base';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { AnyFunction } from '../handler.ts';
import { show } from '../options/option-rules.ts';
import { suggest } from '../options/suggest.ts';

/** Resolves with what the schema makes of `value`, or rejects with a failure of `kind` that lists the first issues. */
export async function validate(
  schema: StandardSchemaV1,
  value: unknown,
  what: string,
  kind: FailureKind,
): Promise<unknown> {
  const result = await schema['~standard'].validate(value);
  if (!result.issues) return result.value;
  const issues = result.issues.slice(0, 5).map(({ path, message }) => {
    const place = path?.map((step) => String(typeof step === 'object' ? step.key : step)).join('.');
    return place ? `${place}: ${message}` : message;
  });
  const more = result.issues.length > 5 ? `; and ${result.issues.length - 5} more` : '';
  throw new PipelineError(`${what} does not fit its schema: ${issues.join('; ')}${more}`, {
    kind,
    code: 'SCHEMA_MISMATCH',
  });
}

/** The handler of an assert. */
export function asserting(predicate: AnyFunction, message = 'The assertion does not hold.'): AnyFunction {
  return async (value, ctx) => {
    if (!(await predicate(value, ctx)))
      throw new PipelineError(message, { kind: 'assertion', code: 'ASSERTION_FAILED' });
  };
}

/** The handler of a raise. It is given the first row only. */
export function raising(code: string, template: string): AnyFunction {
  return (rows) => {
    if ((rows as unknown[]).length === 0) return;
    const row = Object((rows as unknown[])[0]) as Record<string, unknown>;
    const message = template.replace(/@\{([^}]*)\}/g, (_, column: string) => {
      if (Object.hasOwn(row, column)) return textOf(row[column]);
      const problem = `The message names the column '${column}', which the row lacks. ${suggest(column, Object.keys(row))}`;
      throw new PipelineError(problem, { kind: 'definition', code: 'UNKNOWN_COLUMN' });
    });
    throw new PipelineError(message, { kind: 'raised', code });
  };
}

function textOf(value: unknown): string {
  if (value instanceof Date) return value.toJSON();
  return typeof value === 'string' || typeof value === 'bigint' ? value.toString() : show(value);
}
