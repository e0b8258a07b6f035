import type { ChildProcess } from 'node:child_process';
import type { Probed } from '@spillway/gateway';
import { mergeMetrics } from './merge-metrics.ts';
import type { ChildReport, Question } from './options.ts';

/** A child whose handler blocks its thread must not hold up the answer for the others. */
const patienceMs = 2000;

/** The children of `--processes`, as one thing to probe. */
export class Crew implements Probed {
  private readonly bySlot = new Map<number, ChildProcess>();
  private questions = 0;

  join(slot: number, child: ChildProcess): void {
    this.bySlot.set(slot, child.setMaxListeners(0));
  }

  /** One ready child is enough, since the others are being restarted. */
  async ready(): Promise<void> {
    await Promise.any(this.askAll('ready')).catch((error: unknown) => {
      const [first] = (error as AggregateError).errors as Error[];
      throw new Error(`No worker process is ready. ${first?.message ?? ''}`.trim());
    });
  }

  async metrics(): Promise<string> {
    const answers = await Promise.allSettled(this.askAll('metrics'));
    return mergeMetrics(answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : [])));
  }

  private askAll(topic: Question['topic']): Promise<[slot: number, text: string]>[] {
    const question = { id: this.questions++, topic };
    const reachable = [...this.bySlot].filter(([, child]) => child.connected);
    return reachable.map(async ([slot, child]): Promise<[number, string]> => [slot, await ask(child, question)]);
  }
}

function ask(child: ChildProcess, question: Question): Promise<string> {
  return new Promise((resolve, reject) => {
    const settle = ({ text = '', problem }: { text?: string; problem?: string }): void => {
      clearTimeout(timer);
      child.off('message', hear);
      if (problem === undefined) resolve(text);
      else reject(new Error(problem));
    };
    const hear = (report: ChildReport | null): void => {
      if (report?.spillway === 'answer' && report.id === question.id) settle(report);
    };
    const timer = setTimeout(settle, patienceMs, { problem: `One did not answer within ${patienceMs} ms.` });
    child.on('message', hear).send(question, (error) => error && settle({ problem: error.message }));
  });
}
