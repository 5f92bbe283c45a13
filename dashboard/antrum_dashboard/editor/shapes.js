// Which cells a contour encloses, and which hang together.

import { sweep } from "./brush.js";

const SIDES = [
  [-1, 0],
  [1, 0],
  [0, -1],
  [0, 1],
];
const CORNERS = [
  [-1, -1],
  [-1, 1],
  [1, -1],
  [1, 1],
];

/** Visit the cells that a closed line passes through, and those whose middle it encloses. */
export function enclosed(points, { rows, columns }, visit) {
  const edges = points.map((point, n) => [point, points.at(n - 1)]);
  const cell = ({ row, column }) => ({ row: Math.floor(row), column: Math.floor(column), rows: 1, columns: 1 });
  for (const [from, to] of edges) sweep(cell(from), cell(to), visit);
  for (let row = 0; row < rows; row++) {
    const y = row + 0.5;
    const cuts = edges
      .filter(([a, b]) => a.row < y !== b.row < y)
      .map(([a, b]) => a.column + ((y - a.row) * (b.column - a.column)) / (b.row - a.row))
      .sort((a, b) => a - b);
    for (let n = 0; n < cuts.length; n += 2) {
      const end = Math.min(cuts[n + 1] - 0.5, columns);
      for (let column = Math.max(0, Math.ceil(cuts[n] - 0.5)); column < end; column++) visit(row, column);
    }
  }
}

/** The cells that can be reached from `start` through cells that `belong`: by their sides, or by `corners` too. */
export function connected(start, { rows, columns }, belongs, corners) {
  const steps = corners ? [...SIDES, ...CORNERS] : SIDES;
  const seen = new Uint8Array(rows * columns);
  const found = [];
  const reach = (row, column) => {
    if (row < 0 || row >= rows || column < 0 || column >= columns || seen[row * columns + column]) return;
    seen[row * columns + column] = 1;
    if (belongs(row, column)) found.push([row, column]);
  };
  reach(Math.floor(start.row), Math.floor(start.column));
  for (const [row, column] of found) for (const [down, across] of steps) reach(row + down, column + across);
  return found;
}
