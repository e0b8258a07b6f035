// Type-checks the project in the given folder, but for its *.test.ts files. `tsc -p` would also check again the source of every
// project that it imports.
import { resolve, sep } from 'node:path';
import ts from 'typescript';

const folder = resolve(process.argv[2]);
const { fileNames, options, errors } = ts.getParsedCommandLineOfConfigFile(
  resolve(folder, 'tsconfig.json'),
  {},
  { ...ts.sys, onUnRecoverableConfigFileDiagnostic: (diagnostic) => fail([diagnostic]) },
);

function fail(found) {
  const host = { getCanonicalFileName: (name) => name, getCurrentDirectory: process.cwd, getNewLine: () => '\n' };
  console.error(ts.formatDiagnostics(found, host));
  process.exit(1);
}

const rootNames = fileNames.filter((name) => !name.endsWith('.test.ts'));
const program = ts.createProgram({ rootNames, options });
const diagnostics = [...errors, ...program.getOptionsDiagnostics(), ...program.getGlobalDiagnostics()];
for (const file of program.getSourceFiles()) {
  if (!rootNames.includes(file.fileName) && !resolve(file.fileName).startsWith(folder + sep)) continue;
  diagnostics.push(...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file));
}
if (diagnostics.length > 0) fail(diagnostics);
