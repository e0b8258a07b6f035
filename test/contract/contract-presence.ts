import { expect, it } from 'vitest';
import { AWKWARD_NAMES, blockThread, bytesOf, textOf, type Engines } from './contract-kit.ts';

export function presenceContract(open: Engines): void {
  it('knows a worker from its announcement until its engine closes', async () => {
    const [one, two, { presence }] = [await open(), await open(), await open()];
    expect([await presence.probe('w1'), await presence.list()]).toEqual(['gone', []]);
    await one.presence.announce('w1', bytesOf('first'));
    await two.presence.announce('w2', bytesOf('second'));
    expect([await presence.probe('w1'), await one.presence.probe('w1')]).toEqual(['alive', 'alive']);
    expect((await presence.list()).map(textOf).sort()).toEqual(['first', 'second']);
    await one.close();
    expect([await presence.probe('w1'), await presence.probe('w2')]).toEqual(['gone', 'alive']);
    expect((await presence.list()).map(textOf)).toEqual(['second']);
  });

  it('lists a worker once, with its latest description', async () => {
    const { presence } = await open();
    await presence.announce('w', bytesOf('old'));
    await presence.announce('w', bytesOf('new'));
    expect((await presence.list()).map(textOf)).toEqual(['new']);
  });

  it('finds a worker alive though the main thread blocks during the probe', async () => {
    const [worker, observer] = [await open(), await open()];
    await worker.presence.announce('w', bytesOf('busy'));
    const probing = observer.presence.probe('w');
    blockThread(1500);
    expect(await probing).toBe('alive');
  });

  it('takes any text as the name of a worker', async () => {
    const { presence } = await open();
    for (const name of AWKWARD_NAMES) {
      expect(await presence.probe(name)).toBe('gone');
      await presence.announce(name, bytesOf(name));
      expect(await presence.probe(name)).toBe('alive');
    }
  });
}
