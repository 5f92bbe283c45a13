// Draws a slice and its labels. Each canvas pixel shows exactly one voxel, so nothing is smoothed at any zoom.

const TINT = { outline: 0, fill: 0.3 };
const STRIPE = { period: 8, width: 3 }; // in line widths
const BACKGROUND_STRIPE = [255, 255, 255];

/** The whole cell under each of `count` canvas pixels, or -1 outside the slice. */
function cellsUnder(count, limit, cellAt) {
  return Int32Array.from({ length: count }, (_, offset) => {
    const cell = Math.floor(cellAt(offset + 0.5));
    return cell >= 0 && cell < limit ? cell : -1;
  });
}

/**
 * Redraw the canvas, or only the part of it that shows a `block` of cells.
 * A disputed voxel is striped in the colour of the version that it does not have.
 */
export function render(camera, { slice, greys, drawing: { labels, base, rival }, colours, overlay }, block) {
  const { canvas } = camera;
  const line = Math.max(1, Math.round(devicePixelRatio));
  const area = block ? camera.toRectangle(block) : { x: 0, y: 0, width: canvas.width, height: canvas.height };
  const left = Math.max(0, Math.floor(area.x) - line);
  const top = Math.max(0, Math.floor(area.y) - line);
  const width = Math.min(canvas.width, Math.ceil(area.x + area.width) + line) - left;
  const height = Math.min(canvas.height, Math.ceil(area.y + area.height) + line) - top;
  if (width <= 0 || height <= 0) return;

  // Both tables reach one line's width past the area, where an outline looks for its neighbours.
  const cellAt = (offset) => camera.toCell({ x: left - line + offset, y: top - line + offset });
  const columns = cellsUnder(width + 2 * line, slice.columns, (x) => cellAt(x).column);
  const rows = cellsUnder(height + 2 * line, slice.rows, (y) => cellAt(y).row);
  const labelAt = (y, x) => (rows[y] < 0 || columns[x] < 0 ? 0 : labels[rows[y] * slice.columns + columns[x]]);
  const inside = (y, x, label) =>
    labelAt(y - line, x) === label &&
    labelAt(y + line, x) === label &&
    labelAt(y, x - line) === label &&
    labelAt(y, x + line) === label;
  const onStripe = (y, x) => (top + y + left + x) % (STRIPE.period * line) < STRIPE.width * line;

  const image = new ImageData(width, height);
  const { data } = image;
  const tint = TINT[overlay];
  for (let y = line, at = 0; y < height + line; y++) {
    for (let x = line; x < width + line; x++, at += 4) {
      if (rows[y] < 0 || columns[x] < 0) continue;
      const voxel = rows[y] * slice.columns + columns[x];
      const grey = greys[voxel];
      const label = labels[voxel];
      data[at] = data[at + 1] = data[at + 2] = grey;
      data[at + 3] = 255;
      if (tint === undefined) continue;
      if (rival && rival[voxel] !== base[voxel] && onStripe(y, x)) {
        data.set(colours[label === rival[voxel] ? base[voxel] : rival[voxel]] ?? BACKGROUND_STRIPE, at);
        continue;
      }
      if (!label) continue;
      const share = inside(y, x, label) ? tint : 1;
      const colour = colours[label];
      for (let channel = 0; channel < 3; channel++) data[at + channel] = grey + (colour[channel] - grey) * share;
    }
  }
  canvas.getContext("2d").putImageData(image, left, top);
}
