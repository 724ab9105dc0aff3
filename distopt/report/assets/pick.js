// The choice that `analysis/pick.py` makes, which has the reasons. A test holds the two together.
// A point is { row, y }, with objectives `y` that are all to be minimised.

const BULGE = 0.05;
const EDGE = 0.1;

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const worst = (numbers) => Math.max(...numbers);

function nondominated(points) {
  const front = [];
  // In this order, only an earlier point can dominate a later one, and the first are likeliest to.
  const ordered = points.map((point) => [sum(point.y), point]).sort(([a, p], [b, q]) => a - b || inOrder(p.y, q.y));
  for (const [, point] of ordered) {
    if (!front.some(({ y }) => dominates(y, point.y))) front.push(point);
  }
  const kept = new Set(front);
  return points.filter((point) => kept.has(point));
}

function dominates(a, b) {
  for (let i = 0; i < a.length; i++) if (a[i] > b[i]) return false;
  return inOrder(a, b) < 0;
}

// From the points of a `front`. `limited` says for each objective whether it has a limit.
function pick(front, limited, reference, names) {
  const free = names.map((_, i) => limited.every(Boolean) || !limited[i]);
  const wanted = front.filter(({ y }) => !y.some((value, i) => reference[i] !== null && value >= reference[i]));
  const unit = scaled(free.every(Boolean) && wanted.length ? wanted : front);
  if (sum(free) > 1) return knee(unit, free);
  return { row: least(unit, free).row, why: `the best in ${names[free.indexOf(true)]}` };
}

function knee(points, free) {
  const ordered = [...points].sort((a, b) => sum(a.y) - sum(b.y));
  const unit = scaled(nondominated(ordered.map(({ row, y }) => ({ row, y: y.filter((_, i) => free[i]) }))));
  if (!unit.some(({ y }) => y.some(Boolean))) {
    return { row: unit[0].row, why: `the best in every objective${free.every(Boolean) ? "" : " that is left free"}` };
  }
  const axes = [...unit[0].y.keys()];
  const ends = axes.map((axis) => sum(least(unit, axes.map((i) => i === axis)).y));
  const nearest = first(unit, (y) => [sum(y)]);
  const balanced = least(unit, axes.map(() => 1));
  const lopsided = worst(nearest.y) > (axes.length === 2 ? 1 - EDGE : worst(balanced.y) + EDGE);
  if (sum(nearest.y) < Math.min(...ends) - BULGE && !lopsided) return { row: nearest.row, why: "the knee of the front" };
  return { row: balanced.row, why: "the most balanced on the front" };
}

function scaled(points) {
  const [low, high] = [Math.min, Math.max].map((end) => points.reduce((ends, { y }) => ends.map((value, i) => end(value, y[i])), points[0].y));
  return points.map(({ row, y }) => ({ row, y: y.map((value, i) => (value - low[i]) / (high[i] - low[i] || 1)) }));
}

function least(unit, weights) {
  return first(unit, (y) => [worst(y.map((value, i) => value * weights[i])), sum(y)]);
}

function first(points, key) {
  return points.reduce((best, point) => (inOrder(key(point.y), key(best.y)) < 0 ? point : best));
}

function inOrder(a, b) {
  const i = a.findIndex((value, i) => value !== b[i]);
  return i < 0 ? 0 : a[i] - b[i];
}
