import { pipeline } from 'spillway';

export const tiny = pipeline('tiny', (flow, input) => flow.step('greet', input, () => 'hello'));
