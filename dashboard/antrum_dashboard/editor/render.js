// Draws a slice and what lies over it. Each canvas pixel shows exactly one voxel, so nothing is smoothed at any zoom.

const TINT = { outline: 0, fill: 0.3 };
const STRIPE = { period: 8, width: 3 }; // in line widths
const WHITE = [255, 255, 255];
const DOUBT = [190, 80, 255];
const IN_RANGE = [0, 220, 220];
const [ADDED, REMOVED, RELABELLED] = [
  [86, 180, 233],
  [213, 94, 0],
  [240, 228, 66],
];
const OUTSIDE_BOX = 0.55;

const pack = (red, green, blue) => (255 << 24) | (blue << 16) | (green << 8) | red;

function mix(under, [red, green, blue], share) {
  const [r, g, b] = [under & 255, (under >> 8) & 255, (under >> 16) & 255];
  return pack(r + (red - r) * share, g + (green - g) * share, b + (blue - b) * share);
}

/** The whole cell under each of `count` canvas pixels, or -1 outside the slice. */
function cellsUnder(count, limit, cellAt) {
  return Int32Array.from({ length: count }, (_, offset) => {
    const cell = Math.floor(cellAt(offset + 0.5));
    return cell >= 0 && cell < limit ? cell : -1;
  });
}

/** A function that gives a voxel's colour, away from outlines and stripes. */
function colouring({ slice: { values, columns }, labels, colours, block, doubt, other }, tools) {
  const [low, high] = tools.levels;
  const gain = 255 / (high - low || 1);
  const tint = tools.hidden || other ? 0 : TINT[tools.overlay];
  const [bottom, right] = [block.row + block.rows, block.column + block.columns];
  const [least, most] = tools.previewing ? tools.range.toSorted((a, b) => a - b) : [1, 0];
  return (row, column) => {
    const voxel = row * columns + column;
    const outside = row < block.row || row >= bottom || column < block.column || column >= right;
    const level = (values[voxel] - low) * gain + 0.5;
    const grey = ((level > 255 ? 255 : level > 0 ? level : 0) * (outside ? OUTSIDE_BOX : 1)) | 0;
    let colour = pack(grey, grey, grey);
    if (values[voxel] >= least && values[voxel] <= most) colour = mix(colour, IN_RANGE, 0.4);
    if (tint && labels[voxel]) colour = mix(colour, colours[labels[voxel]], tint);
    if (tools.hidden) return colour;
    if (doubt?.[voxel]) colour = mix(colour, DOUBT, doubt[voxel] / 300);
    if (other && other[voxel] !== labels[voxel]) {
      return mix(colour, other[voxel] ? (labels[voxel] ? RELABELLED : REMOVED) : ADDED, 0.85);
    }
    return colour;
  };
}

/**
 * Redraw the canvas, or only the part of it that shows the cells of `changed`.
 * `scene.stripes` has, by voxel, the two labels of a dispute. Its stripes show the one that the voxel does not have.
 */
export function render(camera, scene, tools, changed) {
  const { canvas } = camera;
  const { slice, labels, colours, other } = scene;
  const line = Math.max(1, Math.round(devicePixelRatio));
  const area = changed ? camera.toRectangle(changed) : { x: 0, y: 0, width: canvas.width, height: canvas.height };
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
  const onEdge = (y, x, label) =>
    labelAt(y - line, x) !== label ||
    labelAt(y + line, x) !== label ||
    labelAt(y, x - line) !== label ||
    labelAt(y, x + line) !== label;

  const image = new ImageData(width, height);
  const pixels = new Int32Array(image.data.buffer);
  const [colourOf, plain] = [colouring(scene, tools), new Int32Array(width)];
  const stripes = tools.hidden || !scene.stripes?.size ? null : scene.stripes;
  for (let y = line, at = 0; y < height + line; y++, at += width) {
    const row = rows[y];
    if (row < 0) continue;
    if (y === line || row !== rows[y - 1]) {
      for (let x = line; x < width + line; x++) {
        const same = x > line && columns[x] === columns[x - 1];
        plain[x - line] = same ? plain[x - line - 1] : columns[x] < 0 ? 0 : colourOf(row, columns[x]);
      }
    }
    pixels.set(plain, at);
    for (let x = line; x < width + line && !tools.hidden; x++) {
      if (columns[x] < 0) continue;
      const voxel = row * slice.columns + columns[x];
      const label = labels[voxel];
      if (label && (!other || other[voxel] === label) && onEdge(y, x, label)) {
        pixels[at + x - line] = mix(0, other ? WHITE : colours[label], other ? 0.75 : 1);
      }
      if (stripes && (top + y + left + x) % (STRIPE.period * line) < STRIPE.width * line && stripes.has(voxel)) {
        const [first, second] = stripes.get(voxel);
        pixels[at + x - line] = mix(0, colours[label === second ? first : second] ?? WHITE, 1);
      }
    }
  }
  canvas.getContext("2d").putImageData(image, left, top);
}
