import type { ReactNode } from 'react';
import { usePipelines } from '../api/use-pipelines.ts';

interface ChoiceProps {
  readonly value: string | undefined;
  readonly onChange: (value: string) => void;
}

interface SelectProps extends ChoiceProps {
  readonly label: string;
  /** Pairs of a value and its text. */
  readonly options: readonly (readonly [string, string])[];
}

export function Select({ label, options, value = '', onChange }: SelectProps): ReactNode {
  // A link may name a value that is not on offer, and the control must still say what is filtered.
  const all = options.some(([each]) => each === value) ? options : [...options, [value, value] as const];
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {all.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function anyOf(anyText: string, values: readonly string[]): SelectProps['options'] {
  return [['', anyText], ...values.map((value) => [value, value] as const)];
}

export function PipelineSelect(props: ChoiceProps): ReactNode {
  const names = usePipelines().data?.items.map(({ name }) => name) ?? [];
  return <Select label="Pipeline" options={anyOf('All pipelines', names)} {...props} />;
}
