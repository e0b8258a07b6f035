import { join } from 'node:path';
import ts from 'typescript';

const root = join(import.meta.dirname, '../..');

/** The errors of each file, under the project's own strict settings. One program checks them all. */
export function typeErrorsIn(files: readonly string[]): string[][] {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.base.json'), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent({ ...config, files }, ts.sys, root);
  const program = ts.createProgram(files, {
    ...options,
    checkJs: true,
    allowJs: true,
    moduleDetection: ts.ModuleDetectionKind.Force,
    typeRoots: [join(root, 'node_modules/@types')],
  });
  return files.map((file) => {
    const source = program.getSourceFile(file);
    if (!source) return [`${file} could not be read.`];
    const errors = [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)];
    return errors.map(({ messageText, start = 0 }) => {
      const line = source.text.split('\n')[source.getLineAndCharacterOfPosition(start).line];
      return `${ts.flattenDiagnosticMessageText(messageText, '\n')}\n  ${line?.trim()}`;
    });
  });
}
