import { statecharts } from 'spillway';
import * as v from 'valibot';
import { route, type Route } from '../route.ts';
import * as answer from '../schemas/answers.ts';
import * as request from '../schemas/requests.ts';

export const insightRoutes: readonly Route[] = [
  route({
    name: 'listWorkers',
    method: 'GET',
    path: '/workers',
    summary: 'List the workers that are up',
    answers: { 200: answer.listing(answer.worker) },
    handle: ({ runtime }) => runtime.workers(),
  }),
  route({
    name: 'listLosses',
    method: 'GET',
    path: '/losses',
    summary: 'Total what runs went on without, by default in the last day',
    query: request.lossesQuery,
    answers: { 200: answer.listing(answer.lossTotal) },
    handle: async ({ runtime, query }) => ({ items: await runtime.losses(query) }),
  }),
  route({
    name: 'listPipelines',
    method: 'GET',
    path: '/pipelines',
    summary: 'List the pipelines and their graphs',
    answers: { 200: answer.listing(answer.pipeline) },
    handle: async ({ runtime }) => ({ items: await runtime.pipelines() }),
  }),
  route({
    name: 'getStatecharts',
    method: 'GET',
    path: '/statecharts',
    summary: 'Get the statechart of each kind of actor',
    answers: { 200: v.record(v.string(), answer.statechart) },
    handle: () => statecharts,
  }),
  route({
    name: 'getOverview',
    method: 'GET',
    path: '/overview',
    summary: 'Get throughput, latency, backlog, limits, breakers and hedges, by default of the last 15 minutes',
    query: request.overviewQuery,
    answers: { 200: answer.overview },
    handle: ({ runtime, query }) => runtime.overview(query),
  }),
];
