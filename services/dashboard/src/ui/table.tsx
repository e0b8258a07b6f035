import type { ReactNode } from 'react';
import { Empty } from './notices.tsx';

export interface Column<Row> {
  readonly heading: string;
  readonly cell: (row: Row) => ReactNode;
  /** `prose` takes the spare width, and wraps. */
  readonly kind?: 'number' | 'code' | 'prose';
}

interface TableProps<Row> {
  readonly label: string;
  readonly rows: readonly Row[];
  readonly columns: readonly Column<Row>[];
  /** Needed where rows come and go, so that the focus stays on its row. */
  readonly keyOf?: (row: Row) => string;
  readonly empty?: ReactNode;
}

export function Table<Row>({ label, rows, columns, keyOf, empty }: TableProps<Row>): ReactNode {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div className="table-frame" role="group" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(({ heading, kind }) => (
              <th key={heading} scope="col" className={kind}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf?.(row) ?? index}>
              {columns.map(({ heading, kind, cell }) => (
                <td key={heading} className={kind} data-heading={heading}>
                  {kind === 'prose' ? <div className="clamped">{cell(row)}</div> : cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
