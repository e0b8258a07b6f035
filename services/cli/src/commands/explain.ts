import { explain as explainPipeline, loadPipelines, type FailureKind, type Params } from 'spillway';
import { choosePipeline } from '../input/choose-pipeline.ts';
import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { asMermaid } from '../explanation/mermaid.ts';
import { asText } from '../explanation/text.ts';
import { printJson } from '../terminal/json.ts';
import { print } from '../terminal/streams.ts';

interface ExplainOptions extends GlobalOptions {
  readonly param?: Params;
  readonly deadlineMs?: number;
  readonly kind?: FailureKind;
  readonly format?: 'text' | 'json' | 'mermaid';
}

export async function explain(module: string, name: string | undefined, options: ExplainOptions): Promise<number> {
  const { param: params, deadlineMs, kind, json, format = json ? 'json' : 'text' } = options;
  const pipelines = await loadPipelines([module]);
  const pipeline = choosePipeline(pipelines, name, module);
  const explanation = await explainPipeline(pipeline, { params, deadlineMs, kind, pipelines });
  if (format === 'json') await printJson(explanation);
  else await print((format === 'text' ? asText : asMermaid)(explanation).join('\n'));
  return exitStatus.succeeded;
}
