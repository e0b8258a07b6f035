import { besideDaft } from './beside-daft.ts';
import { tableShapes } from './shapes.ts';

export const tables = [...besideDaft, ...tableShapes];
