// A brush that is round in the patient. Its size counts the slice's finer pixels, and size 1 is one voxel.

export const BRUSH_SIZES = [1, 2, 3, 4, 5, 7, 9, 13, 19, 27, 41];

/** The block of whole cells that the brush spans when it is centred nearest to `cell`. */
export function footprint({ down, across }, size, cell) {
  const diameter = size * Math.min(down.step, across.step);
  const rows = Math.max(1, Math.round(diameter / down.step));
  const columns = Math.max(1, Math.round(diameter / across.step));
  return { row: Math.round(cell.row - rows / 2), column: Math.round(cell.column - columns / 2), rows, columns };
}

function stamp(block, visit) {
  for (let row = block.row; row < block.row + block.rows; row++) {
    for (let column = block.column; column < block.column + block.columns; column++) {
      const y = (row + 0.5 - block.row) / block.rows - 0.5;
      const x = (column + 0.5 - block.column) / block.columns - 0.5;
      if (x * x + y * y <= 0.25) visit(row, column);
    }
  }
}

/** Visit every cell along the line between two footprints, with no gap. Returns the block that holds both. */
export function sweep(from, to, visit) {
  const down = to.row - from.row;
  const across = to.column - from.column;
  const steps = Math.max(Math.abs(down), Math.abs(across), 1);
  for (let step = 0; step <= steps; step++) {
    const row = from.row + Math.round((down * step) / steps);
    const column = from.column + Math.round((across * step) / steps);
    stamp({ ...to, row, column }, visit);
  }
  return {
    row: Math.min(from.row, to.row),
    column: Math.min(from.column, to.column),
    rows: Math.abs(down) + to.rows,
    columns: Math.abs(across) + to.columns,
  };
}
