import type { ReactNode } from 'react';
import type { DeadLetter, Page, RunView } from 'spillway';
import type { ListedLetter } from '../api/answers.ts';
import { useApi } from '../api/use-api.ts';
import { LetterInput } from '../letters/letter-input.tsx';
import { hrefs } from '../route.ts';
import { Cause } from '../ui/failure.tsx';
import { Loaded } from '../ui/notices.tsx';
import { versionOf } from './actors.ts';

interface ActorLettersProps {
  readonly run: RunView;
  readonly path: string;
  /** The message of the failure that is already on show. */
  readonly shownMessage: string | undefined;
}

function WholeInput({ id, version }: { readonly id: string; readonly version: string }): ReactNode {
  const loading = useApi<DeadLetter>(`/letters/${id}`, { everyMs: false, version });
  return <Loaded from={loading}>{(letter) => <LetterInput letter={letter} />}</Loaded>;
}

/** The first open letter at or under a path, and a link to the rest. */
export function ActorLetters({ run, path, shownMessage }: ActorLettersProps): ReactNode {
  const filter = { run: run.id, path };
  const version = versionOf(run);
  const letters = useApi<Page<ListedLetter>>('/letters', { query: { ...filter, limit: 1 }, everyMs: false, version });
  return (
    <Loaded from={letters}>
      {({ items: [letter], next }) =>
        letter && (
          <>
            <div className="row spread">
              <h3>
                Input of dead letter <a href={hrefs.letter(letter.id)}>{letter.id}</a>
              </h3>
              {next && <a href={hrefs.letters(filter)}>All letters here →</a>}
            </div>
            {letter.failure.message !== shownMessage && (
              <p>
                <code>{letter.path}</code> <Cause of={letter.failure} />
              </p>
            )}
            {letter.inputPreview === undefined ? (
              <LetterInput letter={{ input: undefined, ...letter }} />
            ) : (
              <WholeInput id={letter.id} version={version} />
            )}
          </>
        )
      }
    </Loaded>
  );
}
