// Grey-level windows, as the lowest and highest value shown, in the scan's own units.

const fixed = (name, level, width) => ({ name, range: () => [level - width / 2, level + width / 2] });

const byShare = (name, low, high) => ({
  name,
  range(values) {
    const sorted = values.filter(Number.isFinite).sort();
    return [low, high].map((share) => sorted[Math.round(share * (sorted.length - 1))] ?? 0);
  },
});

const AUTO = byShare("Auto", 0.005, 0.995);
const FULL = byShare("Full", 0, 1);

/** MR values have no fixed scale, so their windows follow the slice. */
export const WINDOWS = {
  ct: [fixed("Bone", 400, 2000), fixed("Walls", -100, 1600), fixed("Soft", 40, 400), FULL],
  mr: [AUTO, byShare("Bright", 0.005, 0.9), FULL],
};
