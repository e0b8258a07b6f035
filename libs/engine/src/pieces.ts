import type { Blobs } from './engine.ts';

/** For an engine in which small blobs are cheap: each piece is a blob of its own. */
export function withPieces(blobs: Pick<Blobs, 'put' | 'get' | 'remove'>): Blobs {
  return {
    ...blobs,
    async putPieces(owner, name, pieces) {
      let end = 0;
      const puts = pieces.map((piece) => blobs.put(owner, `${name}:${(end += piece.length)}`, piece));
      // A put that was still under way after a rejection could outlive the removal of its owner.
      await Promise.allSettled(puts);
      await Promise.all(puts);
    },
    getPiece: (owner, name, _from, to) => blobs.get(owner, `${name}:${to}`),
  };
}
