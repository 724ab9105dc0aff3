"""Moving points to nearby designs that meet the rules. Shapes: r clauses, v variables in rules."""

import functools

import numpy as np

from distopt.core.arrays import Bools, Floats
from distopt.core.space import Space

_NEWTON_STEPS = 40
_GRID_STEPS = 12
_RESTARTS = 12
# Aim this far inside an inequality, so that it holds however the user rounds.
_MARGIN = 1e-9
# Rounding by less than this share of a range breaks no equality.
_NEGLIGIBLE = 1e-12
_NUMBERS_AT_ONCE = 2_000_000


class Repairer:
    """Gauss-Newton steps onto the broken rules, then steps on the grid, then random restarts."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._clauses = [clause for rule in space.rules for clause in rule.clauses]
        self._equality = np.array([clause.is_equality for clause in self._clauses])
        self._margin = _MARGIN * np.array([clause.has_inside for clause in self._clauses])
        self._place = {name: i for i, name in enumerate(space.ruled)}
        self._ruled = ruled = np.array(list(space.ruled.values()))
        named = [space.conditions.behind(rule.names) for rule in space.rules for _ in rule.clauses]
        self._mentions = np.array([[name in names for name in space.ruled] for names in named])
        self._ordered = ~space.listed[ruled]
        self._continuous = space.levels[ruled] == 0
        self._step = np.array([getattr(space.variables[n], "step", 0) or 0.0 for n in space.ruled])
        # On a grid, the first and last values lie inside the cube.
        ends = np.where(space.periodic, [[0.0], [1 - 1e-9]], [[0.0], [1.0]])
        ends = space.to_unit(space.each_from_unit(ends))
        wraps = space.periodic & (space.levels > 0)
        ends[:, wraps] = (np.array([[0.5], [-0.5]]) / space.levels[wraps]) % 1
        self._low, self._high = ends[:, ruled]
        self._least, self._most = space.each_from_unit(ends)[:, ruled]
        # The variables that stay free to meet an equality, as rounding fixes the coarsest first.
        middle = space.from_unit(np.full((1, space.dimension), 0.37))
        cells = (space.spacing(middle) / space.stretch(middle))[0, ruled]
        rank = np.argsort(np.argsort(-cells, kind="stable"))
        tied = self._mentions[self._equality].any(axis=0)
        last_fixed = np.sort(rank[tied & (cells > _NEGLIGIBLE)])
        self._still_free = [self._continuous & (rank > last) for last in last_fixed]

    def repair(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Bools]:
        """The snapped points (q, d), which all break a rule, moved; and (q,) where that worked."""
        size = len(self._clauses) * max(len(self._ruled), len(self._clauses))
        batches = np.array_split(x, min(len(x), 1 + len(x) * size // _NUMBERS_AT_ONCE))
        moved, legal = zip(*(self._repair(batch, rng) for batch in batches), strict=True)
        return np.vstack(moved), np.concatenate(legal)

    def _repair(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Bools]:
        space, x = self._space, x.copy()
        stepped, continuous = bool(self._step.any()), bool(self._continuous.any())

        def slide(points: Floats) -> Floats:
            return self._project(points, self._continuous)

        # Where a real can make up for any integer, leaving the integers alone keeps them varied.
        stages = [slide] * bool(stepped and continuous and self._equality.any())
        # Every other try keeps far enough inside for any rounding to the grid.
        stages += [
            lambda points: self._project(points, self._ordered, clear_of_grid=restarts % 2 == 1)
        ]
        if stepped:
            stages += [slide] * continuous + [lambda points: self._settle(points, rng)]
            stages += [slide] * continuous
        stages += [functools.partial(self._project, movable=free) for free in self._still_free]
        todo = np.arange(len(x))
        for restarts in range(_RESTARTS + 1):
            before = len(todo)
            if restarts:
                x[todo] = self._perturb(x[todo], restarts / _RESTARTS, rng)
                todo = todo[~space.legal(x[todo])]
            for stage in stages:
                if len(todo):
                    x[todo] = space.snap(stage(x[todo]))
                    todo = todo[~space.legal(x[todo])]
            # The last few of many points would cost as much as all the rest.
            if len(todo) <= len(x) // 50 or (len(todo) == before and len(todo) < len(x) / 2):
                break
        legal = np.ones(len(x), dtype=bool)
        legal[todo] = False
        return x, legal

    def _linearised(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Gaps (q, r) and their slopes (q, r, v) in the user's units; 0 where undefined."""
        space = self._space
        active = space.active_at(space.to_unit(numbers)) if space.conditions else None
        columns = space.columns(numbers, active)
        gaps = np.empty((len(numbers), len(self._clauses)))
        slopes = np.zeros((*gaps.shape, len(self._ruled)))
        with np.errstate(all="ignore"):
            for i, clause in enumerate(self._clauses):
                pulled: dict[str, Floats] = {}
                gaps[:, i] = clause.gap.value(columns)
                clause.gap.pull(columns, 1.0, pulled)
                for name, slope in pulled.items():
                    slopes[:, i, self._place[name]] = slope
        if active is not None:
            slopes = np.where(active[:, None, self._ruled], slopes, 0.0)
        for array in (gaps, slopes):
            array[~(np.abs(array) < 1e150)] = 0.0
        return gaps, slopes

    def _project(self, x: Floats, movable: Bools, *, clear_of_grid: bool = False) -> Floats:
        """The points moved onto the broken rules, in the `movable` variables (v,) alone."""
        space, x = self._space, x.copy()
        todo = np.arange(len(x) if movable.any() else 0)
        best, stalls = np.full(len(todo), np.inf), np.zeros(len(todo))
        for _ in range(_NEWTON_STEPS):
            points = x[todo]
            numbers = space.from_unit(points, rounded=False)
            gaps, slopes = self._linearised(numbers)
            slopes *= (space.stretch(numbers)[:, self._ruled] * movable)[:, None, :]
            distance, slopes = _normalised(gaps, slopes)
            distance += self._margin * (distance != 0)
            if clear_of_grid or space.roundings:
                cells = space.spacing(numbers)[:, self._ruled] + (
                    self._step if clear_of_grid else 0
                )
                half_cells = cells / 2 / space.stretch(numbers)[:, self._ruled]
                distance += (np.abs(slopes) * half_cells[:, None, :]).sum(2) * (self._margin > 0)
            left = np.where(self._equality, np.abs(distance), distance).max(axis=1)
            stalls += left > 0.9 * best
            going = (left > 1e-14) & (stalls < 5)
            todo, best, stalls = todo[going], np.minimum(best, left)[going], stalls[going]
            if not len(todo):
                break
            points = points[going]
            here = points[:, self._ruled]
            move = self._move(here, distance[going], slopes[going])
            move *= 0.5 / np.maximum(np.abs(move).max(axis=1, keepdims=True), 0.5)
            points[:, self._ruled] = np.clip(here + move, self._low, self._high)
            x[todo] = points
        return x

    def _move(self, here: Floats, distance: Floats, slopes: Floats) -> Floats:
        """(q, v) the shortest step that closes the gaps, without crossing a bound."""
        active = self._equality | (distance > -_MARGIN)
        forces = _forces(slopes * active[:, :, None], distance * active)
        # An inequality that is met, and that the others would pull away from, is dropped.
        active &= self._equality | (forces > 0) | (distance > _MARGIN)
        move = -np.einsum("qr,qrv->qv", forces, slopes)
        blocked = ((here <= self._low) & (move < 0)) | ((here >= self._high) & (move > 0))
        slopes = slopes * active[:, :, None] * ~blocked[:, None, :]
        return np.asarray(-np.einsum("qr,qrv->qv", _forces(slopes, distance * active), slopes))

    def _settle(self, x: Floats, rng: np.random.Generator) -> Floats:
        """Snapped points, moved in one stepped variable at a time to break the rules less."""
        space, x = self._space, x.copy()
        todo, step = np.arange(len(x)), np.where(self._step > 0, self._step, np.inf)
        for _ in range(_GRID_STEPS):
            numbers = space.from_unit(x[todo])
            gaps, slopes = self._linearised(numbers)
            distance, slopes = _normalised(gaps, slopes * self._step, limit=1e12)
            broken = np.where(self._equality, np.abs(distance) > 1e-9, distance > 0)
            pull = slopes * broken[:, :, None]
            ideal = -np.einsum("qr,qrv->qv", distance, pull) / ((pull**2).sum(axis=1) + 1e-300)
            here = numbers[:, self._ruled]
            moves = np.stack([np.floor(ideal), np.ceil(ideal)])
            moves = moves.clip((self._least - here) / step, (self._most - here) / step).round()
            breach = self._breach(distance[:, :, None] + slopes * moves[:, :, None, :])
            breach = np.where(moves == 0, np.inf, breach * rng.uniform(1, 1.001, breach.shape))
            flat = breach.swapaxes(0, 1).reshape(len(todo), -1)
            side, variable = np.divmod(flat.argmin(axis=1), len(self._ruled))
            rows = np.flatnonzero(flat.min(axis=1) < self._breach(distance[:, :, None])[:, 0])
            side, variable, todo = side[rows], variable[rows], todo[rows]
            if not len(todo):
                break
            numbers[rows, self._ruled[variable]] += moves[side, rows, variable] * step[variable]
            x[todo] = space.to_unit(numbers[rows])
        return x

    def _breach(self, distance: Floats) -> Floats:
        """(..., v) how badly the rules are broken, from the distances (..., r, v) in grid steps."""
        over = np.where(self._equality[:, None], np.abs(distance) - 1e-9, distance)
        return np.asarray(np.where(over > 0, over + 0.01, 0.0).sum(axis=-2))

    def _perturb(self, x: Floats, strength: float, rng: np.random.Generator) -> Floats:
        """The points with one or two variables of a broken rule changed at random."""
        space, x = self._space, x.copy()
        columns = space.columns(space.from_unit(x))
        residuals = np.zeros((len(x), len(self._clauses)))
        with np.errstate(all="ignore"):
            for i, clause in enumerate(self._clauses):
                residuals[:, i] = clause.residual.value(columns)
        suspects = ~(residuals <= 0) @ self._mentions
        undefined = np.asarray(np.isnan(residuals).any(axis=1))
        for share in (1.0, strength):
            rows = np.flatnonzero(rng.random(len(x)) < share)
            chosen = self._ruled[(suspects[rows] * rng.random(suspects[rows].shape)).argmax(axis=1)]
            cell = np.where(space.levels > 0, 1 / np.maximum(space.levels, 1), 0.03)[chosen]
            # From one step to the whole range, evenly in the logarithm.
            reach = cell ** (1 - np.sqrt(strength) * rng.random(len(rows)))
            moved = x[rows, chosen] + reach * rng.choice([-1, 1], len(rows))
            redrawn = space.categorical[chosen] | undefined[rows] | (np.abs(moved - 0.5) > 0.5)
            x[rows, chosen] = np.where(redrawn, rng.random(len(rows)), moved)
        return space.snap(x)


def _normalised(gaps: Floats, slopes: Floats, limit: float = 1e3) -> tuple[Floats, Floats]:
    """Gaps as distances, and slopes of length 1. A gap that nothing can change counts as none."""
    steepness = np.sqrt(np.einsum("qrv,qrv->qr", slopes, slopes))
    inverse = (steepness > 1e-150) / np.maximum(steepness, 1e-150)
    return np.clip(gaps * inverse, -limit, limit), slopes * inverse[:, :, None]


def _forces(slopes: Floats, distance: Floats) -> Floats:
    """(q, r) the weights of the slopes whose sum is the shortest step over the distances."""
    if slopes.shape[1] == 1:
        return np.asarray(distance / (np.einsum("qrv,qrv->qr", slopes, slopes) + 1e-13))
    normal = slopes @ slopes.swapaxes(1, 2) + 1e-11 * np.eye(slopes.shape[1])
    return np.asarray(np.linalg.solve(normal, distance[:, :, None])[:, :, 0], dtype=float)
