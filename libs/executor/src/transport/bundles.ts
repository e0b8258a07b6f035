import { decodeMessage, encodeMessage, type Bus } from '@spillway/engine';
import { weigh } from '@spillway/values';

const mostBytes = 128 * 1024;

export interface BundleRules<Item> {
  readonly mostItems: number;
  readonly answerWithinMs: number;
  /** Over how many bundles the items for a subject are dealt before any two share one. */
  spread(subject: string): number;
  /** Calls back when it is time to send what has gathered. */
  defer(send: () => void): void;
  message(items: readonly Item[]): object;
}

class Bundle<Item, Answer> {
  readonly items: Item[] = [];
  bytes = 0;
  settle!: (answer: Promise<Answer>) => void;
  readonly answer = new Promise<Answer>((resolve) => (this.settle = resolve));

  constructor(readonly subject: string) {}
}

/** Sends small items that are bound for one subject as one request, since a message costs more than most of them do. */
export class Bundles<Item, Answer> {
  private readonly open = new Map<string, { readonly bundles: Bundle<Item, Answer>[]; dealt: number }>();
  private unsent: Bundle<Item, Answer>[] = [];

  constructor(
    private readonly bus: Bus,
    private readonly rules: BundleRules<Item>,
  ) {}

  /** Resolves with the answer to its whole bundle. The item must not be changed afterwards. */
  add(subject: string, item: Item): Promise<Answer> {
    const bytes = weigh(item, mostBytes);
    let hand = this.open.get(subject);
    if (!hand) this.open.set(subject, (hand = { bundles: [], dealt: 0 }));
    const place = hand.dealt++ % this.rules.spread(subject);
    let bundle = hand.bundles[place];
    if (!bundle || bundle.items.length >= this.rules.mostItems || bundle.bytes + bytes > mostBytes) {
      hand.bundles[place] = bundle = new Bundle(subject);
      if (this.unsent.push(bundle) === 1) this.rules.defer(() => this.send());
    }
    bundle.items.push(item);
    bundle.bytes += bytes;
    return bundle.answer;
  }

  private send(): void {
    const { unsent } = this;
    this.unsent = [];
    this.open.clear();
    for (const bundle of unsent) bundle.settle(this.request(bundle.subject, bundle.items.splice(0)));
  }

  private async request(subject: string, items: readonly Item[]): Promise<Answer> {
    const bytes = encodeMessage(this.rules.message(items));
    // A large message needs time to cross.
    return decodeMessage(
      await this.bus.request(subject, bytes, this.rules.answerWithinMs + bytes.length / 5000),
    ) as Answer;
  }
}
