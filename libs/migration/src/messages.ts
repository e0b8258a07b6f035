import { encodeMessage } from '@spillway/engine';
import { decode } from '@spillway/values';

/** Whether the bytes start as those of format 1 do: as a MessagePack array of two, the first of which is 1. */
export function looksOld(bytes: Uint8Array): boolean {
  return bytes[1] === 1 && bytes[0] === 0x92;
}

/**
 * The content of a message of format 1, which has no checksum, and undefined for any other bytes. A newer message whose version
 * has been damaged into 1 does not pass for one: its checksum is left over after the content, which `decode` refuses.
 */
export function oldContentOf(bytes: Uint8Array): object | undefined {
  if (!looksOld(bytes)) return undefined;
  try {
    const [, content] = decode(bytes) as unknown[];
    return typeof content === 'object' && content !== null ? content : undefined;
  } catch {
    return undefined;
  }
}

/** What is not a whole message of format 1 is returned as it is, so that its reader finds any damage. */
export function upgradeMessage(bytes: Uint8Array): Uint8Array {
  const content = oldContentOf(bytes);
  return content ? encodeMessage(content) : bytes;
}

/** A queue's message may carry a copy of its journal's first record. Without that, the worker reads the journal. */
export function upgradeWorkMessage(bytes: Uint8Array): Uint8Array {
  const content = oldContentOf(bytes);
  return content ? encodeMessage({ ...content, first: undefined }) : bytes;
}

/** For anything that holds one message. It allocates nothing for one of the present format. */
export function upgraded<Holder extends { readonly bytes: Uint8Array }>(holder: Holder): Holder {
  return looksOld(holder.bytes) ? { ...holder, bytes: upgradeMessage(holder.bytes) } : holder;
}
