"""What a fit is to look for, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.block import Array, Block
from kentroid.errors import InputError, require_count
from kentroid.search.colony import BeeColony
from kentroid.search.seeding import kmeans_plus_plus, random_rows
from kentroid.spaces.base import Space

Seeding = Callable[[Space[Any, Any], Block, int, np.random.Generator], Array]
SEEDINGS: dict[str, Seeding] = {"k-means++": kmeans_plus_plus, "random": random_rows}
SEARCHES = ("auto", "lloyd", "swap", "colony")


@dataclass(frozen=True, eq=False)
class Plan:
    k: int | str
    search: Any = "auto"
    """A search's name or its settings."""
    init: str | Seeding | Array | None = None
    """A seeding or its name, or the starting centers."""
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    seed: int | None = 0
    k_range: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        require_count("The number of clusters", self.k)
        require_count("n_init", self.n_init, unless=["auto"])
        require_count("max_iter", self.max_iter)
        require_count("The seed", self.seed, least=0, unless=[None])
        if not self.tol >= 0:
            raise InputError(f"tol must be zero or more, not {self.tol!r}.")
        if not (isinstance(self.search, BeeColony) or self.search in SEARCHES):
            raise InputError(f"search must be one of {', '.join(SEARCHES)}, not {self.search!r}.")
        if isinstance(self.init, str) and self.init not in SEEDINGS:
            raise InputError(f"init must be {', '.join(SEEDINGS)} or centers, not {self.init!r}.")
        if isinstance(self.init, np.ndarray) and len(self.init) != self.k:
            raise InputError(f"There are {len(self.init)} starting centers for {self.k} clusters.")

    @property
    def chosen_search(self) -> Any:
        """ "lloyd", "swap" or a settings object."""
        if self.search == "auto":
            return "lloyd" if isinstance(self.init, np.ndarray) else "swap"
        return BeeColony() if self.search == "colony" else self.search
