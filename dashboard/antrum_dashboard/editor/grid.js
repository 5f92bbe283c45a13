// Slices, boxes and blocks. A box is two corners in the scan; a block is rows and columns of one slice.

export const PLANES = ["axial", "coronal", "sagittal"];

/** The axes of a plane's rows and of its columns. */
export const axesOf = (plane) => [0, 1, 2].filter((axis) => axis !== plane);

export const keyOf = ({ plane, index }) => `${plane}:${index}`;

export const sliceBox = (shape, { plane, index }) => [[0, 0, 0].with(plane, index), shape.with(plane, index + 1)];

export function blockOf([start, stop], plane) {
  const [down, across] = axesOf(plane);
  const [row, column] = [start[down], start[across]];
  return { row, column, rows: stop[down] - row, columns: stop[across] - column };
}

/** Whether a box has more than a line on this slice. */
export function liesOn([start, stop], { plane, index }) {
  const thick = axesOf(plane).every((axis) => stop[axis] - start[axis] > 1) || stop[plane] - start[plane] === 1;
  return thick && start[plane] <= index && index < stop[plane];
}

/** Call `visit` with each voxel of a slice's block. */
export function eachVoxel({ columns }, block, visit) {
  for (let row = block.row; row < block.row + block.rows; row++) {
    for (let column = block.column; column < block.column + block.columns; column++) visit(row * columns + column);
  }
}

/** The voxels of `slice` along the line where a slice of another plane crosses it. */
export function crossing({ plane, rows, columns }, other) {
  return axesOf(plane)[0] === other.plane
    ? Array.from({ length: columns }, (_, column) => other.index * columns + column)
    : Array.from({ length: rows }, (_, row) => row * columns + other.index);
}

/** The smallest block that holds these voxels, which are in order, or null. */
export function around({ columns }, voxels) {
  if (!voxels.length) return null;
  const [row, last] = [voxels[0], voxels.at(-1)].map((voxel) => Math.floor(voxel / columns));
  const column = voxels.reduce((least, voxel) => Math.min(least, voxel % columns), columns);
  const right = voxels.reduce((most, voxel) => Math.max(most, voxel % columns), 0);
  return { row, column, rows: last + 1 - row, columns: right + 1 - column };
}
