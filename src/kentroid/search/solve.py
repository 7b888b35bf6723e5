"""From a plan to a solution: seed, search, finish on all rows, and number the clusters."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from kentroid.block import Array, Block
from kentroid.engines.base import Dataset
from kentroid.errors import ClusteringWarning, InputError
from kentroid.search.coreset import coreset
from kentroid.search.lloyd import Outcome, State, Watch, lloyd, run_pass
from kentroid.search.seeding import kmeans_plus_plus, random_rows
from kentroid.spaces.base import Aim, Space

Seeding = Callable[[Space[Any, Any], Block, int, np.random.Generator], Array]
SEEDINGS: dict[str, Seeding] = {"k-means++": kmeans_plus_plus, "random": random_rows}
SEARCHES = ("auto", "lloyd")


@dataclass(frozen=True, eq=False)
class Plan:
    """What to look for, and how."""

    k: int | str
    search: Any = "auto"
    init: str | Seeding | Array | None = None
    """A seeding or its name, or the starting centers."""
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    seed: int | None = 0
    k_range: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        _require_count("The number of clusters", self.k)
        _require_count("n_init", 1 if self.n_init == "auto" else self.n_init)
        _require_count("max_iter", self.max_iter)
        if not self.tol >= 0:
            raise InputError(f"tol must be zero or more, not {self.tol!r}.")
        if self.seed is not None and not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(f"The seed must be a whole number, zero or more, not {self.seed!r}.")
        if self.search not in SEARCHES:
            raise InputError(f"search must be one of {', '.join(SEARCHES)}, not {self.search!r}.")
        if isinstance(self.init, str) and self.init not in SEEDINGS:
            raise InputError(f"init must be {', '.join(SEEDINGS)} or centers, not {self.init!r}.")
        if isinstance(self.init, np.ndarray) and len(self.init) != self.k:
            raise InputError(f"There are {len(self.init)} starting centers for {self.k} clusters.")


def _require_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}.")


@dataclass(eq=False)
class Solution:
    aim: Aim
    """Labeling the fitted blocks with this reuses their bounds."""
    cost: float
    sizes: Array
    iterations: int
    converged: bool
    history: list[float]

    @property
    def centers(self) -> Array:
        return self.aim.centers


def solve(
    space: Space[Any, Any],
    data: Dataset,
    plan: Plan,
    watch: Watch | None = None,
    resume: State | None = None,
) -> Solution:
    """Cluster the data. `watch` sees the state after each full pass; `resume` takes one."""
    if data.rows < int(plan.k):
        raise InputError(
            f"{plan.k} clusters need at least as many rows, but n_samples={data.rows}."
        )
    starts = [resume] if resume else _starts(space, data, plan)
    outcomes = (lloyd(space, data, start, plan.max_iter, plan.tol, watch) for start in starts)
    outcome = min(outcomes, key=lambda outcome: outcome.summary.cost)
    if not isinstance(plan.init, np.ndarray):
        outcome = _heaviest_first(space, data, outcome, plan, watch)
    state, aim, summary = outcome
    _warn_of_empty_clusters(outcome)
    history = [*state.history, summary.cost]
    return Solution(aim, summary.cost, summary.sizes, state.iteration, state.converged, history)


def _starts(space: Space[Any, Any], data: Dataset, plan: Plan) -> Iterator[State]:
    if isinstance(plan.init, np.ndarray):
        yield State(plan.init)
        return
    k, rng = int(plan.k), np.random.default_rng(plan.seed)
    seeding = plan.init if callable(plan.init) else SEEDINGS[plan.init or "k-means++"]
    # Seeding measures each row of its sample against several times k candidates.
    sample = coreset(space, data, max(2048, 4 * k, min(data.rows // 16, 64 * k)), rng)
    for _ in range(1 if plan.n_init == "auto" else int(plan.n_init)):
        yield State(seeding(space, sample, k, rng))


def _heaviest_first(
    space: Space[Any, Any], data: Dataset, outcome: Outcome, plan: Plan, watch: Watch | None
) -> Outcome:
    """Renumber the clusters. If tied rows change sides and unsettle the centers, Lloyd goes on."""
    state, aim, before = outcome
    order = np.argsort(-before.weights, kind="stable")
    if (np.diff(order) > 0).all():
        return outcome
    aim = space.renumber(aim, order)
    after = run_pass(space, data, aim)
    if state.converged and not np.array_equal(after.sizes, before.sizes[order]):
        shift = space.shift(after, aim.centers, space.update(after, aim))
        if shift > plan.tol or not after.weights.all():
            state = replace(state, centers=aim.centers, converged=False)
            outcome = lloyd(space, data, state, plan.max_iter, plan.tol, watch)
            return _heaviest_first(space, data, outcome, plan, watch)
    return Outcome(state, aim, after)


def _warn_of_empty_clusters(outcome: Outcome) -> None:
    used, k = np.count_nonzero(outcome.summary.weights), outcome.summary.k
    if used < k:
        cause = (
            "the data has too few distinct rows" if outcome.state.converged else "it stopped early"
        )
        warnings.warn(
            f"The fit uses {used} of {k} clusters: {cause}.", ClusteringWarning, stacklevel=4
        )
