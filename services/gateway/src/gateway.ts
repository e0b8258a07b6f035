import type { Logger, Runtime } from 'spillway';
import type { Listening } from './guards/access.ts';
import { addApi, type ApiOptions } from './api.ts';
import { addDashboard } from './dashboard.ts';
import { addProbes } from './probes.ts';
import { createServer, listen } from './server.ts';
import { addSignIn } from './guards/sign-in.ts';
import { Traffic } from './guards/traffic.ts';

export interface GatewayOptions extends Listening, ApiOptions {
  /** The directory of the dashboard's files. */
  readonly dashboard: string;
}

export interface Gateway {
  readonly url: string;
  /** A link that opens the dashboard once without asking for the token. */
  newLink(): string;
  /** Turns unready, refuses new requests and ends the streams. Resolves once the rest are answered, or after `withinMs`. */
  drain(withinMs: number): Promise<void>;
  /** Close the runtime first, so that those who still wait for it are told to try again. */
  close(): Promise<void>;
}

const lastAnswersMs = 1000;

/** Serves the API, the probes and the dashboard. Rejects with a `UsageError` if it cannot, or must not, listen there. */
export async function serveGateway(runtime: Runtime, options: GatewayOptions, logger: Logger): Promise<Gateway> {
  const traffic = new Traffic(options);
  const app = createServer(options, logger, () => traffic.isCrowded());
  addApi(app, runtime, traffic, options);
  addDashboard(app, options.dashboard);
  addProbes(app, {
    ready: () => {
      traffic.checkOpen();
      return runtime.ready();
    },
    // The process's own series are needed most when the store is down.
    metrics: () => runtime.metrics({ cluster: true }).catch(() => runtime.metrics()),
  });
  const newOneTimeToken = addSignIn(app, options.token);
  const url = await listen(app, options);
  return {
    url,
    // A browser sends what follows the # to no server, so it is in no log and no Referer.
    newLink: () => `${url}/#token=${newOneTimeToken()}`,
    drain: (withinMs) => traffic.drain(withinMs),
    close: async () => {
      await traffic.drain(lastAnswersMs);
      const closed = app.close();
      app.server.closeAllConnections();
      await closed;
    },
  };
}
