/**
 * One Prometheus text from those of several processes. Each keeps its own series, under a `process` label: in a sum, the
 * restart of one would read as a reset of all.
 */
export function mergeMetrics(texts: readonly (readonly [slot: number, text: string])[]): string {
  const families = new Map<string, { comments: Set<string>; samples: string[] }>();
  for (const [slot, text] of texts) {
    let name = '';
    for (const line of text.split('\n').filter(Boolean)) {
      name = /^# (?:HELP|TYPE) (\S+)/.exec(line)?.[1] ?? name;
      const family = families.get(name) ?? { comments: new Set(), samples: [] };
      families.set(name, family);
      if (line.startsWith('#')) family.comments.add(line);
      else family.samples.push(labelled(line, `process="${slot}"`));
    }
  }
  const lines = [...families.values()].flatMap(({ comments, samples }) => [...comments, ...samples]);
  return lines.map((line) => `${line}\n`).join('');
}

function labelled(sample: string, label: string): string {
  return sample.replace(/\{\} |[{ ]/, (found) => (found === '{' ? `{${label},` : `{${label}} `));
}
