import type { RuntimeOptions } from 'spillway';
import { bundle } from '../bundle.ts';
import type { Rig } from '../rig.ts';
import { Subprocess } from '../subprocess.ts';

export interface Peak {
  /** The most resident memory that the process ever had. */
  readonly mb: number;
  readonly ms: number;
}

/** Runs `program`, which answers with its `Peak`, in a process of its own. It is the store's only worker, and its client. */
export async function peakOf(rig: Rig, program: string, orders: object): Promise<Peak> {
  const child = new Subprocess(bundle(program), { store: rig.store, ...orders });
  try {
    return await child.answer<Peak>();
  } finally {
    await child.release();
  }
}

export interface Orders {
  readonly store: RuntimeOptions;
}
