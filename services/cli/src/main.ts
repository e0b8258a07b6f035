#!/usr/bin/env node
import { Console } from 'node:console';
import { exitStatus, explain } from './output/exit-status.ts';
import { runProgram } from './program.ts';
import { flushed, note } from './terminal/streams.ts';
import { exitOnUncaught } from './uncaught.ts';

// Stdout is for data, so what a handler prints must not end up in it.
globalThis.console = new Console(process.stderr);

process.on('uncaughtException', exitOnUncaught);

// The embedded engine does not keep a process alive while it waits for another.
setInterval(() => {}, 2 ** 30);

const status = await runProgram(process.argv).catch((error: unknown) => {
  const { message, status } = explain(error);
  if (message) note(message);
  return status;
});
const failure = await flushed();
if (failure) note(`The output could not be written: ${failure.message}.`);
// A user's module may hold sockets or timers open.
process.exit(failure ? exitStatus.failed : status);
