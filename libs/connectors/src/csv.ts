/** What the command line shares with the CSV reader, for a file whose cells take their types from elsewhere. */
export { spellingsOf, type Spelling } from './files/columns/spellings.ts';
export { findDialect } from './files/csv/dialect.ts';
export { escapeFormula } from './files/csv/formulas.ts';
export { findHeader, type Header } from './files/csv/header.ts';
export { readRecords, type CsvRecord, type Dialect } from './files/csv/records.ts';
export { inputFileAt, type InputFile } from './files/input-file.ts';
export { checkContent } from './files/inputs/check-content.ts';
export { checkReadOptions } from './files/options.ts';
export { MissingColumns, quoted } from './files/problems.ts';
