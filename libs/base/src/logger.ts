export type LogMethod = (fields: Record<string, unknown>, message: string) => void;

/** The part of pino's interface that the runtime uses. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}
