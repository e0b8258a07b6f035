import { createHash } from 'node:crypto';
import { pipeline, type Pipeline, type Ref } from 'spillway';

/** A row of the film table, as its users believe it to be. */
export interface Film<Title = string> {
  readonly Title: Title;
}

/** Stands in for a model that charges for each call. One is made for each worker, and closed with it. */
class PaidModel {
  private calls = 0;

  run(slug: string): string {
    this.calls++;
    return createHash('sha256').update(slug).digest('hex').slice(0, 8);
  }

  close(): void {
    console.error(`The model was paid for ${this.calls} calls.`);
  }
}

export function slugOf(title: string): string {
  return title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '-');
}

/** Adds a slug and the model's fingerprint to each film. A row whose slug fails is held as a dead letter. */
export function enrichWith<Title>(slug: (film: Film<Title>) => string): Pipeline<Film<Title>[]> {
  return pipeline('enrich', (flow, films: Ref<Film<Title>[]>) => {
    const slugged = flow.map('slug', films, slug, { as: 'slug', onError: 'deadLetter' });
    return flow.map('model', slugged, PaidModel, { on: 'slug', as: 'fingerprint' });
  });
}
