// What the tools do to a drawing. All of them keep to its box, and to the range and the lock if those are on.

import { eachVoxel, keyOf, sliceBox } from "./grid.js";
import { connected, enclosed } from "./shapes.js";

const MOST_BETWEEN = 40; // as in wire.py

function mayChange({ drawing: { block, columns }, slice }, tools) {
  const [bottom, right] = [block.row + block.rows, block.column + block.columns];
  return (row, column) =>
    row >= block.row &&
    row < bottom &&
    column >= block.column &&
    column < right &&
    tools.admits(slice.values[row * columns + column]);
}

/** A function that gives the cell at a row and a column this `value`, if it may have it. */
export function writer({ drawing, slice }, tools, value) {
  const [may, { labels, columns }] = [mayChange({ drawing, slice }, tools), drawing];
  return (row, column) => {
    if (may(row, column) && tools.unlocks(labels[row * columns + column])) labels[row * columns + column] = value;
  };
}

export function fillContour(on, tools, points, value) {
  enclosed(points, on.drawing, writer(on, tools, value));
}

/** Paint the region of one label around a cell. With the range on, that stops at other values too. */
export function flood(on, tools, cell) {
  const { labels, columns } = on.drawing;
  const [may, put] = [mayChange(on, tools), writer(on, tools, tools.structure)];
  const label = labels[Math.floor(cell.row) * columns + Math.floor(cell.column)];
  const belongs = (row, column) => may(row, column) && labels[row * columns + column] === label;
  for (const found of connected(cell, on.drawing, belongs, false)) put(...found);
}

export function removeIsland({ drawing }, tools, cell) {
  const { labels, columns } = drawing;
  const label = labels[Math.floor(cell.row) * columns + Math.floor(cell.column)];
  if (!label || !tools.unlocks(label)) return;
  const island = connected(cell, drawing, (row, column) => labels[row * columns + column] === label, true);
  const voxels = new Set(island.map(([row, column]) => row * columns + column));
  eachVoxel(drawing, drawing.block, (voxel) => voxels.has(voxel) && (labels[voxel] = 0));
}

/** Give the drawing another slice's labels of these structures. */
function adopt(drawing, slice, tools, source, structures) {
  const { labels } = drawing;
  const taken = new Set(structures.filter((value) => tools.unlocks(value)));
  eachVoxel(drawing, drawing.block, (voxel) => {
    const label = taken.has(source[voxel]) && tools.admits(slice.values[voxel]) ? source[voxel] : 0;
    if (label ? tools.unlocks(labels[voxel]) : taken.has(labels[voxel])) labels[voxel] = label;
  });
}

/** `steps` is 1 for the next slice and -1 for the one before. */
export async function copyNeighbour(place, tools, steps) {
  const { scan, work, plane, slice } = place;
  const index = slice.index + (scan.reversed[plane] ? -steps : steps);
  if (index < 0 || index >= scan.shape[plane]) throw new Error("there is no slice on that side.");
  const neighbour = work.open(await scan.get({ plane, index }));
  if (!neighbour.labels.some(Boolean)) throw new Error(`nothing is drawn on ${scan.title(neighbour)}.`);
  const drawing = work.open(slice);
  adopt(drawing, slice, tools, neighbour.labels, neighbour.scope);
  work.settle(drawing);
  return `Copied from ${scan.title(neighbour)}.`;
}

/** The two drawn slices around the open one. If it is drawn itself, it and the nearest across a gap. */
function ends({ scan, work, plane, at }) {
  const isDrawn = (index) =>
    work.drafts.has(keyOf({ plane, index })) || ["manual", "corrected"].includes(scan.source({ plane, index }));
  const drawn = [...Array(scan.shape[plane]).keys()].filter(isDrawn);
  const gaps = drawn.slice(1).map((last, n) => [drawn[n], last]);
  const near = gaps.filter(([first, last]) => last - first > 1 && first <= at[plane] && at[plane] <= last);
  return near.sort((a, b) => a[1] - a[0] - (b[1] - b[0]))[0];
}

/** Each slice of the gap becomes an unsaved drawing, to be looked at before it is saved. */
export async function fillBetween(place, tools) {
  const { scan, work, plane } = place;
  const [first, last] = ends(place) ?? [];
  if (first === undefined) throw new Error("draw or accept two slices with a gap between them, and go to one of them.");
  if (last - first > MOST_BETWEEN + 1) throw new Error(`the gap may be ${MOST_BETWEEN} slices at most.`);
  const indices = Array.from({ length: last - first + 1 }, (_, n) => first + n);
  const slices = await Promise.all(indices.map((index) => scan.get({ plane, index })));
  const drawings = slices.map((slice) => work.open(slice));
  const [from, to, inner] = [drawings[0], drawings.at(-1), drawings.slice(1, -1)];
  const shares = inner.map(({ index }) => (index - first) / (last - first));
  const { bytes } = await scan.ask(
    "between",
    { box: sliceBox(scan.shape, from), plane, shares },
    from.labels,
    to.labels,
  );
  const [known, size] = [from.scope.filter((value) => to.scope.includes(value)), from.labels.length];
  inner.forEach((drawing, n) => adopt(drawing, slices[n + 1], tools, new Uint8Array(bytes, n * size, size), known));
  work.settle(...inner);
  return `Filled between ${scan.title(from)} and ${scan.number(to)}. Look at each slice, and save it.`;
}
