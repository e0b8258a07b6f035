import { chunkRows, tableRows } from '@spillway/values';
import type { NextUnit } from '../fan-out/starter.ts';

// How a node that calls its handler for each row cuts its chunks.

/** Chunks at work at once, where each makes many calls: enough to keep several workers busy. */
const mostChunks = 16;
const smallestChunk = 32;
/** A chunk that is done sooner costs more to record than to run. */
const shortestChunkMs = 20;
/** The readers of a node follow it about one chunk behind, so a chunk takes no more than this share of the node's time. */
const chunksInTime = 40;
/** The first rows may be unusually quick, so chunks grow by at most this factor at a time. */
const mostGrowth = 8;

/** A table gets its larger chunks only if those make this many waves. */
const wavesOfTable = 16;

/** Chunks of equal size that fill whole waves, so that the last wave is as wide as the others. */
export function evenSize(count: number, concurrency: number, isTable: boolean): number {
  const width = Math.min(concurrency, mostChunks);
  if (isTable && count >= width * wavesOfTable * tableRows) return tableRows;
  const waves = Math.ceil(count / (width * chunkRows));
  const size = waves > 8 ? chunkRows : Math.max(smallestChunk, Math.ceil(count / (width * waves || 1)));
  const chunks = Math.min(width, Math.ceil(count / size));
  const lanes = lanesOfEach(chunks, concurrency);
  if (waves > 8 || chunks === 0 || chunks * lanes >= 0.9 * concurrency) return size;
  // So many chunks would leave lanes unused.
  return Math.ceil(count / (Math.floor(concurrency / lanes) * waves));
}

/** The calls in flight of each of so many chunks. */
export function lanesOfEach(chunks: number, concurrency: number): number {
  return Math.floor(concurrency / Math.max(1, Math.min(concurrency, mostChunks, chunks)));
}

export interface Pace {
  /** How long a call has lately taken. */
  readonly callMs: number;
  /** The most calls that one lane of a chunk has made. */
  readonly callsInLane: number;
}

/** What a node knows when its rows flow in, or out, while it works. */
export interface Flow {
  readonly concurrency: number;
  /** The rows that have arrived, those that had no chunk when the last did, and those that have none now. */
  readonly total: number;
  readonly backlog: number;
  readonly uncut: number;
  readonly hasReaders: boolean;
  readonly isTable: boolean;
  /** Undefined until its first chunk has ended. */
  readonly pace: Pace | undefined;
  readonly ageMs: number;
}

/** How long the node's readers may have to wait for a chunk. */
export function chunkMs({ concurrency, total, pace, ageMs }: Flow): number {
  const callMs = pace?.callMs ?? 0;
  return Math.max(shortestChunkMs, Math.max(ageMs, (total * callMs) / concurrency) / chunksInTime);
}

export function nextChunk(flow: Flow): NextUnit {
  const { concurrency, backlog, uncut, hasReaders, pace } = flow;
  const even = evenSize(backlog, concurrency, flow.isTable);
  const lanes = lanesOfEach(Math.ceil(backlog / even), concurrency);
  // Until it knows how slow its handler is, each lane makes one call.
  const isProbe = hasReaders && !pace;
  const most = Math.min(uncut, isProbe ? Math.max(lanes, Math.min(concurrency, smallestChunk)) : lanes);
  const timely = pace ? Math.min(Math.floor(chunkMs(flow) / pace.callMs), mostGrowth * pace.callsInLane) : 1;
  const rowsInLane = Math.min(hasReaders ? Math.max(1, timely) : Infinity, even / lanes);
  return {
    least: Math.min(most, Math.ceil(concurrency / (2 * mostChunks))),
    most,
    size: (granted) => ({ rows: Math.max(granted, Math.round(granted * rowsInLane)), isExact: false }),
  };
}
