import { pipeline, type Ref } from 'spillway';

interface Flight {
  origin: string;
  destination: string;
  delay: number;
  distance: number;
}

interface Nested {
  route: { origin: string; destination: string };
  legs: { delay: number }[];
}

const labelOf = ({ origin, destination, delay }: Flight): string => `${origin}-${destination}:${delay}`;

/** Unset once the fault is mended. */
const failingDelay = Number(process.env.FAILING_DELAY ?? Infinity);

function labelOrFail(flight: Flight): string {
  if (flight.delay >= failingDelay) throw new Error('The flight is too late.');
  return labelOf(flight);
}

export const label = pipeline('label', (flow, flights: Ref<Flight[]>) =>
  flow.map('label', flights, labelOf, { as: 'label' }),
);

export const fragile = pipeline('fragile', (flow, flights: Ref<Flight[]>) =>
  flow.map('label', flights, labelOrFail, { as: 'label', onError: 'deadLetter' }),
);

export const spread = pipeline('spread', (flow, flights: Ref<Flight[]>) =>
  flow.map('label', flights, (flight) => ({ ...flight, label: labelOf(flight) })),
);

export const replace = pipeline('replace', (flow, flights: Ref<Flight[]>) =>
  flow.map('label', flights, (flight) => ({ label: labelOf(flight), km: flight.distance * 2 })),
);

export const nested = pipeline('nested', (flow, flights: Ref<Nested[]>) =>
  flow.map('label', flights, ({ route, legs }) => `${route.origin}-${route.destination}:${legs.length}`, {
    as: 'label',
  }),
);

export const measure = pipeline('measure', (flow, flights: Ref<{ embedding: number[] }[]>) =>
  flow.map('sum', flights, (embedding) => embedding.reduce((sum, item) => sum + item, 0.125), {
    on: 'embedding',
    as: 'sum',
  }),
);

export const embed = pipeline('embed', (flow, flights: Ref<Flight[]>) =>
  flow.map('embed', flights, ({ distance }) => Array.from({ length: 1536 }, (_, at) => (distance + at) / 4), {
    as: 'embedding',
  }),
);
