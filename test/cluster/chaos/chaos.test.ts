import { expect, it, onTestFinished } from 'vitest';
import { chaos } from './chaos.ts';

it('R1, R4: every run ends with one committed result while workers and the leader are killed and frozen', async () => {
  const { problems, ...figures } = await chaos({ runs: 1000, rounds: 1, roundMs: 8000 }, (undo) =>
    onTestFinished(async () => void (await undo())),
  );
  console.log(JSON.stringify(figures));
  expect(problems).toEqual([]);
  expect(figures.runs).toMatchObject({ ended: 1000, keyed: 22, letters: 250 });
}, 300_000);
