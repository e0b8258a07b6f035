import { pipeline, PipelineError, type Context, type Ref } from 'spillway';

interface Film {
  readonly Title: string | number | null;
  readonly 'Production Budget': number | null;
  readonly 'Worldwide Gross': number | null;
}

interface Return {
  readonly title: string;
  /** Gross over budget. */
  readonly multiple: number;
}

/** Finds the films whose return on budget is far from the rest, by sigma clipping. */
export const outliers = pipeline('outliers', (flow, films: Ref<Film[]>) => {
  // A film with no usable figures becomes a row of `errors`, and the rest go on.
  const { value: returns, errors } = flow.capture('usable', (f) => f.map('return', films, returnOf));

  // With too many of those the answer would mislead, so the run fails instead.
  const excess = flow.step('excess', errors, ({ length }, ctx) => {
    const allowed = ctx.get('max_unusable', 100);
    return length > allowed ? [{ count: length, allowed }] : [];
  });
  const checked = flow.raise('enough-data', excess, {
    code: 'TOO_MANY_UNUSABLE',
    message: '@{count} films have no usable figures, and only @{allowed} may.',
  });

  // Dropping outliers narrows the spread, which uncovers more. Each round is a checkpoint.
  const clipping = flow.loop(
    'clip',
    returns,
    (f, remaining) => {
      const split = f.step('split', remaining, clip);
      return {
        next: f.step('kept', split, ({ kept }) => kept),
        emit: f.step('dropped', split, ({ dropped }) => dropped),
        until: f.step('settled', split, ({ dropped }) => dropped.length === 0),
      };
    },
    { times: 20, after: checked },
  );

  return flow.step('report', { dropped: clipping.rows, kept: clipping.state, errors }, ({ dropped, kept, errors }) => {
    const titles = dropped.toSorted((a, b) => b.multiple - a.multiple).map(({ title }) => title);
    return { typical: kept.length, outliers: dropped.length, unusable: errors.length, best: titles.slice(0, 3) };
  });
});

function returnOf({ Title, 'Production Budget': budget, 'Worldwide Gross': gross }: Film): Return {
  const title = String(Title);
  if (!budget || !gross) throw new PipelineError(`${title} has no budget or no gross.`, { kind: 'invalidData' });
  return { title, multiple: gross / budget };
}

function clip(returns: Return[], ctx: Context): { kept: Return[]; dropped: Return[] } {
  const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;
  const logs = returns.map(({ multiple }) => Math.log(multiple));
  const centre = mean(logs);
  const reach = ctx.get('sigmas', 3) * Math.sqrt(mean(logs.map((value) => (value - centre) ** 2)));
  const isFar = ({ multiple }: Return): boolean => Math.abs(Math.log(multiple) - centre) > reach;
  return { kept: returns.filter((each) => !isFar(each)), dropped: returns.filter(isFar) };
}
