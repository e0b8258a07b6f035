import type { Context } from '@spillway/graph';
import { DefinitionError } from '@spillway/base';
import { withEnvironment } from '../../connectors/options.ts';
import { locating } from '../../syntax/location.ts';
import type { Literal, Variable, Word } from '../../syntax/statements.ts';
import { textOf } from './arguments.ts';
import type { Catalog } from '../catalog.ts';

/** The texts that the program itself gives an argument: its own, or a variable's default and what it is SET to. */
function writtenFor(arg: Literal | Variable, catalog: Catalog): Word[] {
  if (arg.kind === 'literal') return [arg];
  const set = catalog.settings.get(arg.name) ?? [];
  return arg.fallback === undefined ? set : [{ text: arg.fallback, location: arg.location }, ...set];
}

/** Throws a located error if a URL needs an environment variable that is not set. */
export function checkServiceUrl(arg: Literal | Variable, catalog: Catalog): void {
  for (const { text, location } of writtenFor(arg, catalog)) locating(location, () => withEnvironment(text));
}

/**
 * The URL that rows may be sent to, filled in from the environment. Throws a `DefinitionError` for one that the program
 * does not name, since whoever starts a run gives its params.
 */
export function serviceUrl(arg: Literal | Variable, catalog: Catalog, ctx: Context): string {
  const url = textOf(arg, ctx);
  if (writtenFor(arg, catalog).some(({ text }) => text === url)) return withEnvironment(url);
  throw new DefinitionError(
    `The variable '${(arg as Variable).name}' holds a URL that the SQL does not name, so no rows were sent to it. ` +
      "Write the URL in the call or in a SET, or take it from the environment: call_service('${SERVICE_URL}', …).",
  );
}
