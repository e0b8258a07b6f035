import { appendFileSync, closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Logger } from '@spillway/base';

/** The files that nodes name as `logPath`. One that cannot be written is reported once, and fails no run. */
export class LogFiles {
  private readonly open = new Map<string, number | undefined>();

  constructor(private readonly logger: Logger) {}

  append(file: string, line: object): void {
    try {
      if (!this.open.has(file)) {
        mkdirSync(dirname(file), { recursive: true });
        this.open.set(file, openSync(file, 'a'));
      }
      const descriptor = this.open.get(file);
      if (descriptor !== undefined) appendFileSync(descriptor, `${JSON.stringify(line)}\n`);
    } catch (error) {
      this.open.set(file, undefined);
      this.logger.error(
        { file },
        `logPath ${file} cannot be written: ${(error as Error).message}. Its lines are in this log only.`,
      );
    }
  }

  close(): void {
    for (const descriptor of this.open.values()) if (descriptor !== undefined) closeSync(descriptor);
    this.open.clear();
  }
}
