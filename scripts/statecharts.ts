import { readFileSync, writeFileSync } from 'node:fs';
import { architecturePage, withStatecharts } from './statechart-section.ts';

writeFileSync(architecturePage, withStatecharts(readFileSync(architecturePage, 'utf8')));
