import { themeColour } from '../theme.ts';
import { shapes, type Tone } from '../tones.ts';

export interface Grid {
  readonly columns: number;
  readonly rows: number;
  /** A cell and its gap, in pixels. */
  readonly pitch: number;
  readonly side: number;
}

const wantedHeight = 380;

export function gridFor(count: number, width: number): Grid {
  const pitch = Math.min(26, Math.max(4, Math.floor(Math.sqrt((width * wantedHeight) / count))));
  const columns = Math.max(1, Math.floor(width / pitch));
  return { columns, rows: Math.ceil(count / columns), pitch, side: pitch - (pitch > 12 ? 3 : 1) };
}

/** Each tone is drawn once and then copied, which is many times quicker than stroking every cell. */
function stampOf(tone: Tone, grid: Grid, scale: number): OffscreenCanvas {
  const side = grid.side * scale;
  const isSmall = grid.side < 12;
  const stamp = new OffscreenCanvas(side, side);
  const pen = stamp.getContext('2d') as OffscreenCanvasRenderingContext2D;
  const isLoud = tone === 'bad' || tone === 'warn';
  pen.fillStyle = themeColour(isLoud ? tone : `${tone}-mark`);
  pen.globalAlpha = isLoud ? 1 : 0.3;
  pen.roundRect(0, 0, side, side, side / 6);
  pen.fill();
  // In small cells, thousands of ticks would hide the few shapes that matter. In the smallest, trouble is solid among pale.
  if (side < 6 || (tone === 'good' && isSmall)) return stamp;
  const inset = isSmall ? 0 : side / 4.5;
  pen.setTransform((side - 2 * inset) / 12, 0, 0, (side - 2 * inset) / 12, inset, inset);
  Object.assign(pen, { globalAlpha: 1, lineWidth: 1.8, lineCap: 'round', lineJoin: 'round' });
  pen.strokeStyle = themeColour(isLoud ? 'surface' : tone);
  pen.stroke(new Path2D(shapes[tone]));
  return stamp;
}

export function paintGrid(canvas: HTMLCanvasElement, tones: readonly Tone[], grid: Grid): void {
  const { columns, rows, pitch } = grid;
  const scale = Math.ceil(devicePixelRatio);
  const step = pitch * scale;
  canvas.width = columns * step;
  canvas.height = rows * step;
  const pen = canvas.getContext('2d') as CanvasRenderingContext2D;
  const stamps = new Map([...new Set(tones)].map((tone) => [tone, stampOf(tone, grid, scale)]));
  tones.forEach((tone, at) => {
    pen.drawImage(stamps.get(tone) as OffscreenCanvas, (at % columns) * step, Math.floor(at / columns) * step);
  });
}
