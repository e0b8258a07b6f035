import fc from 'fast-check';
import { expect } from 'vitest';
import { forAll } from './for-all.ts';
import { withoutChunk } from './graph-spec.ts';
import { actorsOf, expectAllowed, lettersDue, openLetters, outcomeOf } from './observe.ts';
import { scenarios } from './random-graphs.ts';
import { Subject } from './subject.ts';

forAll(
  'a run ends as the reference interpreter says, durable or not',
  { embedded: 80, nats: 3 },
  scenarios,
  async (scenario, site) => {
    const { pipeline } = new Subject(scenario.graph, scenario.pace);
    const runtime = await site.worker([pipeline]);

    expectAllowed(scenario, await outcomeOf(runtime.run('p', scenario.input, { durable: false })));
    const outcome = await outcomeOf(runtime.run('p', scenario.input));
    const letters = await openLetters(runtime, outcome.id);

    expectAllowed(scenario, outcome, lettersDue(scenario, letters, await actorsOf(runtime, outcome.id)));
    if (outcome.status === 'failed') return;
    const named = new Set(outcome.losses.flatMap((loss) => loss.deadLetterIds));
    expect(named, 'the letters that losses name').toEqual(new Set(letters.map(({ id }) => id)));
  },
);

forAll(
  'R1: a run whose worker closes at any call ends the same on the next, which calls no finished unit',
  { embedded: 25, nats: 2 },
  fc.tuple(scenarios, fc.nat(99)),
  async ([scenario, percent], site) => {
    const [before, after] = [new Subject(scenario.graph, scenario.pace), new Subject(scenario.graph, scenario.pace)];
    const first = await site.worker([before.pipeline], { drainMs: 0 });
    await outcomeOf(first.run('p', scenario.input, { durable: false }));
    const closeAt = Math.floor((before.takeCalls().length * percent) / 100);
    const client = await site.client();
    const reached = before.reaches(closeAt);
    const id = await first.submit('p', scenario.input);
    const ended = outcomeOf(client.result(id));
    await Promise.race([reached, ended]);
    await first.close();
    const finished = (await actorsOf(client, id)).filter(({ state }) =>
      ['succeeded', 'degraded', 'failed'].includes(state),
    );

    await site.worker([after.pipeline]);

    const outcome = await ended;
    expectAllowed(scenario, outcome, lettersDue(scenario, await openLetters(client, id), await actorsOf(client, id)));
    const paths = new Set(finished.map(({ path }) => path));
    expect(
      after.calls.map(({ path }) => path).filter((path) => paths.has(path) || paths.has(withoutChunk(path))),
    ).toEqual([]);
  },
);
