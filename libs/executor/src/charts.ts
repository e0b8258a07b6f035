import { raceChart } from './protection/race.ts';
import { seatChart } from './protection/seat.ts';
import { taskChart } from './scheduler/task-chart.ts';
import { receiverChart } from './transport/job-receiver.ts';
import { receivedJobChart } from './transport/received-job.ts';
import { sentJobChart } from './transport/sent-job.ts';

/** The lifecycles of tasks, and of the jobs that pass between processes. */
export const workerCharts = {
  task: taskChart,
  seat: seatChart,
  hedge: raceChart,
  sentJob: sentJobChart,
  receiver: receiverChart,
  receivedJob: receivedJobChart,
};
