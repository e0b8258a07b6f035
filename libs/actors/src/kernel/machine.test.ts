import { expect, it } from 'vitest';
import { Chart } from './chart.ts';
import { Machine } from './machine.ts';

const chart = new Chart({
  id: 'door',
  initial: 'shut',
  on: { 'door.removed': '.gone' },
  states: {
    shut: {
      exit: 'creak',
      on: {
        'door.pushed': [
          { guard: 'isLocked', actions: 'rattle' },
          { guard: 'isRotten', target: 'gone' },
          { target: 'open', actions: 'swing' },
        ],
      },
    },
    open: { entry: ['springBack', 'letIn'], on: { 'door.swung': 'shut' } },
    gone: { type: 'final' },
  },
});

class Door extends Machine<{ type: string }> {
  log: string[] = [];
  constructor(readonly faults: string[] = []) {
    super(chart);
  }
  isLocked = () => (this.log.push('locked?'), this.faults.includes('locked'));
  isRotten = () => (this.log.push('rotten?'), this.faults.includes('rotten'));
  creak = () => this.log.push(`creak while ${this.state}`);
  rattle = () => this.log.push('rattle');
  swing = () => this.log.push(`swing while ${this.state}`);
  springBack = () => this.handle({ type: 'door.swung' });
  letIn = () => this.log.push(`let in while ${this.state}`);
}

function pushed(...faults: string[]) {
  const door = new Door(faults);
  door.handle({ type: 'door.pushed' });
  return [...door.log, door.state];
}

it('takes the first transition whose guard holds, and asks each guard once, also when the step is known', () => {
  for (let time = 0; time < 2; time++) {
    expect(pushed('rotten')).toEqual(['locked?', 'rotten?', 'creak while shut', 'gone']);
    expect(pushed('locked')).toEqual(['locked?', 'rattle', 'shut']);
  }
});

it('changes state before the entry actions, and handles an event that they raise after them', () => {
  expect(pushed()).toEqual(['locked?', 'rotten?', 'creak while shut', 'swing while shut', 'let in while open', 'shut']);
});

it('ignores an event that its state has no transition for, and every event once it has ended', () => {
  const door = new Door();
  for (const type of ['door.swung', 'door.removed', 'door.pushed', 'door.removed']) door.handle({ type });
  expect([...door.log, door.state, door.hasEnded]).toEqual(['creak while shut', 'gone', true]);
});
