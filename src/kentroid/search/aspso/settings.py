"""The pipeline's settings."""

from dataclasses import dataclass

from kentroid.errors import require_count


@dataclass(frozen=True)
class Aspso:
    """Finds k and the centers of numeric data by cells, potentials, a particle swarm and merging.

    The method is the subject of patent CN113128617B, and runs only when asked for.

    Parameters
    ----------
    sample : int
        The most rows that the cells hold together. Each cluster should get 50 or more.
    particles, iterations : int
        The size of each cell's swarm, and the steps that it takes.
    """

    sample: int = 8192
    particles: int = 10
    iterations: int = 20

    def __post_init__(self) -> None:
        require_count("sample", self.sample)
        require_count("particles", self.particles)
        require_count("iterations", self.iterations, least=0)
