/** The most that a DuckDB chunk holds. */
export const maxBatchRows = 2048;
