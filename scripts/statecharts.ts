import { writeFileSync } from 'node:fs';
import { statechartsPage, statechartsPath } from './statecharts-page.ts';

writeFileSync(statechartsPath, statechartsPage());
