import { expect, it } from 'vitest';
import { SentJob } from './sent-job.ts';

/** A job that has been offered, and what has come of it so far. */
function offered() {
  const events: string[] = [];
  const job = new SentJob(
    1,
    {
      subject: 'task',
      payload: {},
      isRepeatable: true,
      isLast: (report) => report === 'result',
      hear: (report) => void events.push(`heard ${report as string}`),
      lost: () => events.push('lost'),
    },
    {
      forget: () => events.push('forgotten'),
      watchWorkers: () => events.push('watched'),
      recall: (_job, worker) => events.push(`recalled from ${worker}`),
    },
  );
  return { job, events, hear: (sequence: number, report: string) => void job.hear({ job: 1, sequence, report }) };
}

it('recalls a job that was cancelled before the answer, from the worker that turns out to have taken it', () => {
  const { job, events } = offered();
  job.handle({ type: 'job.cancelled' });
  job.handle({ type: 'offer.accepted', worker: 'b' });
  expect(events).toEqual(['forgotten', 'recalled from b']);
});

it('neither watches nor recalls a job whose result came before the answer', () => {
  const { job, events, hear } = offered();
  hear(1, 'result');
  job.handle({ type: 'offer.accepted', worker: 'b' });
  job.handle({ type: 'job.cancelled' });
  expect(events).toEqual(['forgotten', 'heard result']);
});

it('counts a job as lost if it has reported but no answer says who took it', () => {
  const { job, events, hear } = offered();
  hear(1, 'start');
  job.handle({ type: 'offer.refused' });
  expect(events).toEqual(['heard start', 'forgotten', 'lost']);
});

it('passes on a report only once', () => {
  const { job, events, hear } = offered();
  job.handle({ type: 'offer.accepted', worker: 'b' });
  hear(1, 'start');
  hear(1, 'start');
  expect(events).toEqual(['watched', 'heard start']);
});
