// The parts that the charts of containers share. Their actions are methods of `Container`.

export const failIfOverdue = { guard: 'isOverdue', target: 'failed', actions: 'failAsOverdue' } as const;

/** For a state in which the body's outcome is the actor's own. */
export const endingAsBody = {
  'body.succeeded': [failIfOverdue, { actions: 'endAsBody' }],
  'body.failed': [failIfOverdue, { target: 'failed', actions: 'failAsBody' }],
} as const;

/** For a state in which the nodes after it may start on the rows of the body's result. */
export const passingRowsOn = { 'body.offered': { actions: 'offerRows' } } as const;

/** For a state in which it waits for what a body reads from outside. */
export const needingInputs = { 'input.lost': { target: 'cancelled', actions: 'passLossOn' } } as const;
