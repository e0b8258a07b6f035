import { open, type FileHandle } from 'node:fs/promises';
import { editStruct, integer, listOfStructs, readInteger, readList, type Edit } from './thrift.ts';

// The ids of fields in https://github.com/apache/parquet-format/blob/master/src/main/thrift/parquet.thrift
const footerIds = { rowCount: 3, rowGroups: 4 };
const groupIds = { columns: 1, fileOffset: 5, ordinal: 7 };
const chunkIds = {
  fileOffset: 2,
  metadata: 3,
  offsetIndexOffset: 4,
  offsetIndexLength: 5,
  columnIndexOffset: 6,
  columnIndexLength: 7,
};
const metadataIds = { dataPageOffset: 9, indexPageOffset: 10, dictionaryPageOffset: 11, bloomFilterOffset: 14 };

const magic = Buffer.from('PAR1');

/**
 * Joins Parquet files of one schema into one, without decoding them, which DuckDB cannot do. A file is `PAR1`, its row groups, a
 * footer that says where those are, the footer's length and `PAR1` again.
 */
export class JoinedFile {
  readonly #buffer = Buffer.allocUnsafe(1024 * 1024);
  readonly #groups: Buffer[] = [];
  #footer: Buffer | undefined;
  #rowCount = 0;
  #size = magic.length;

  /** `output` must be empty. The caller closes it. */
  constructor(private readonly output: FileHandle) {}

  /** Appends the rows of a file. Wait for it before the next call. */
  async add(path: string): Promise<void> {
    const part = await open(path);
    try {
      if (!this.#footer) await this.output.writeFile(magic);
      const footerEnd = (await part.stat()).size - 8;
      const footerLength = (await fill(part, Buffer.alloc(4), footerEnd)).readUInt32LE();
      const end = footerEnd - footerLength;
      this.#footer = editStruct(await fill(part, Buffer.alloc(footerLength), end), {
        [footerIds.rowCount]: (count) => integer((this.#rowCount += readInteger(count))),
        [footerIds.rowGroups]: (groups) => {
          for (const group of readList(groups)) this.#groups.push(moved(group, this.#size - magic.length));
          return listOfStructs([]);
        },
      });
      for (let at = magic.length; at < end; at += this.#buffer.length)
        await this.output.writeFile(await fill(part, this.#buffer.subarray(0, end - at), at));
      this.#size += end - magic.length;
    } finally {
      await part.close();
    }
  }

  /** Writes the footer. At least one file must have been added. */
  async finish(): Promise<void> {
    const footer = editStruct(this.#footer as Buffer, { [footerIds.rowGroups]: () => listOfStructs(this.#groups) });
    const length = Buffer.alloc(4);
    length.writeUInt32LE(footer.length);
    await this.output.writeFile(Buffer.concat([footer, length, magic]));
  }
}

async function fill(file: FileHandle, buffer: Buffer, position: number): Promise<Buffer> {
  const { bytesRead } = await file.read(buffer, 0, buffer.length, position);
  if (bytesRead < buffer.length) throw new Error('A temporary file was cut short.');
  return buffer;
}

/** A row group's entry, for bytes that now lie `distance` further on. Optional fields that would be wrong there are left out. */
function moved(group: Buffer, distance: number): Buffer {
  // An offset of 0 means that there is none.
  const shift: Edit = (offset) => integer(readInteger(offset) && readInteger(offset) + distance);
  const drop: Edit = () => undefined;
  const forAll = (ids: object, edit: Edit): Record<number, Edit> =>
    Object.fromEntries(Object.values(ids).map((id: number) => [id, edit]));
  const metadataEdits = forAll(metadataIds, shift);
  const chunkEdits: Record<number, Edit> = {
    ...forAll(chunkIds, drop),
    [chunkIds.fileOffset]: shift,
    [chunkIds.metadata]: (metadata) => editStruct(metadata, metadataEdits),
  };
  return editStruct(group, {
    [groupIds.columns]: (chunks) => listOfStructs(readList(chunks).map((chunk) => editStruct(chunk, chunkEdits))),
    [groupIds.fileOffset]: shift,
    [groupIds.ordinal]: drop,
  });
}
