"""All that a model keeps about the rows it was fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from kentroid.block import Array
from kentroid.explain.drift import Baseline
from kentroid.explain.profiles import Feature, Profiles
from kentroid.tables.preparation import Preparation


@dataclass(frozen=True, eq=False)
class Explanation:
    profiles: Profiles
    typical: pa.Table
    """The rows nearest each center, nearest first: cluster, position from 0, then their cells."""
    picture: Array
    """A line for each row of a sample: its place on a plane, in whole numbers, and its cluster."""
    baseline: Baseline

    def to_fields(self) -> dict[str, Any]:
        """What a model file holds of it."""
        return {
            "features": self.profiles.features,
            "profiles": np.vstack(
                [self.profiles.values, self.profiles.overall, self.profiles.spreads]
            ),
            "typical": self.typical.to_pydict(),
            "picture": self.picture,
            "baseline": np.stack([self.baseline.cuts, self.baseline.above]),
            "far": [self.baseline.far, self.baseline.strays],
        }

    @classmethod
    def from_fields(cls, fields: dict[str, Any], k: int, preparation: Preparation) -> "Explanation":
        """Raises ValueError if they do not suit a model of that size."""
        features = [Feature(*feature) for feature in fields["features"]]
        lines = fields["profiles"].reshape(k + 2, len(features))
        picture = fields["picture"].reshape(-1, 3)
        cuts, above = fields["baseline"]
        baseline = Baseline(len(picture), cuts, above, *map(float, fields["far"]))
        if cuts.shape[1:] != (len(preparation.places),):
            raise ValueError
        profiles = Profiles(features, lines[:k], lines[k], lines[k + 1])
        return cls(profiles, pa.table(fields["typical"]), picture, baseline)
