import { Chart } from '@spillway/actors';

/** Nothing more of this worker's gets into the journal. */
const shutOut = [
  { guard: 'hasClaimed', target: '.replaced' },
  { guard: 'isDraining', target: '.handedBack', actions: 'stopRuns' },
  { target: '.examining', actions: 'stopRuns' },
] as const;

const atWork = {
  'command.announced': { actions: 'readCommands' },
  'record.due': { guard: 'haveAllEnded', target: 'closing' },
  'worker.drained': 'handingBack',
} as const;

const waiting = [
  // Whoever takes the batch next completes the moves.
  { guard: 'hasRunsToMove', target: 'handingBack', actions: 'recordMoves' },
  { guard: 'doAllWaitLong', target: 'parking' },
] as const;

/**
 * What a worker does with a batch, from the arrival of a message for it until that message's lease is settled.
 * Each final state settles the lease in one way, and returns any other messages for the batch to the queue.
 *
 * An ack can arrive late and delete a message that someone else has claimed the batch under. So a message is acknowledged only
 * once its batch has been seen closed, or a wake has been stored in its place. The one that began the work under way, a submit,
 * a replay or a wake, is then always queued.
 */
export const ownershipChart = new Chart({
  id: 'ownership',
  initial: 'queued',
  on: {
    // The claim may also be the last record, if the runs end or the worker drains before it is written.
    'claim.stored': { actions: ['countRunsAsStarted', 'tellFormerOwner'] },
    'journal.overtaken': shutOut,
    'worker.gaveUp': shutOut,
    'step.failed': '.broken',
  },
  states: {
    queued: { on: { 'lease.arrived': 'examining' } },
    examining: {
      entry: 'examineJournal',
      on: {
        'found.claimable': [{ guard: 'isDraining', target: 'handedBack' }, { target: 'claiming' }],
        'found.finished': 'finished',
        'found.delayed': 'delaying',
        'found.parked': 'parkingAgain',
        'found.owned': 'leftToOthers',
        'found.unfit': 'leftToOthers',
        'found.foreign': 'leftToOthers',
        'step.failed': [{ guard: 'isUnreadable', target: 'unreadable' }, { target: 'broken' }],
      },
    },
    // Its message came early, as when the store's clock has been set back.
    delaying: { entry: 'parkUntilStart', on: { 'wake.stored': 'parked' } },
    // Its message came early or twice, or its owner died before the wake was stored.
    parkingAgain: { entry: 'storeWakeAgain', on: { 'wake.stored': 'parked' } },
    // No handler is called until the claim is stored.
    claiming: {
      entry: ['writeClaim', 'startRuns'],
      on: { ...atWork, 'claim.stored': { target: 'owning', actions: ['countRunsAsStarted', 'tellFormerOwner'] } },
    },
    owning: {
      on: {
        ...atWork,
        'record.stored': waiting,
        'review.due': [{ guard: 'hasStragglers', target: 'handingBack' }, ...waiting],
      },
    },
    closing: { entry: ['stopCommands', 'markRecordClosed'], on: { 'lastRecord.stored': 'listing' } },
    listing: { entry: 'listAsEnded', on: { 'batch.listed': 'finished' } },
    handingBack: {
      entry: ['stopCommands', 'relinquishRuns', 'writeHandBack'],
      on: { 'lastRecord.stored': 'handedBack' },
    },
    // The journal goes first: until the wake is stored, the lease is what brings a worker back.
    parking: { entry: ['stopCommands', 'writeParked', 'relinquishRuns'], on: { 'lastRecord.stored': 'storingWake' } },
    storingWake: { entry: 'listAsParkedAndStoreWake', on: { 'wake.stored': 'parked' } },

    finished: { type: 'final', entry: ['ackLease', 'leave'] },
    parked: { type: 'final', entry: ['ackLease', 'leave'] },
    handedBack: { type: 'final', entry: ['returnLeaseNow', 'leave'] },
    leftToOthers: { type: 'final', entry: ['returnLeaseSoon', 'leave'] },
    // Its successor may hold the same message, so any answer would do harm.
    replaced: { type: 'final', entry: ['stopRuns', 'forgetLease', 'leave'] },
    broken: { type: 'final', entry: ['stopRuns', 'returnLeaseAfterError', 'leave'] },
    unreadable: { type: 'final', entry: ['setAsideAndAckLease', 'leave'] },
  },
});
