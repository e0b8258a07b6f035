import manifest from './package.json' with { type: 'json' };

export const versionOf = (name: keyof typeof manifest.dependencies) => `${name} ${manifest.dependencies[name]}`;
