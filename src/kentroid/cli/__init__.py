"""The `kentroid` command."""

import signal
import sys
import warnings
from typing import Any

from kentroid.errors import ClusteringWarning, InputError


def main() -> None:
    """Run a command. Whatever the user can put right is one line on stderr and a non-zero exit."""
    from kentroid.cli.commands import app
    from kentroid.cli.terminal import note

    if not any(argument.startswith("--spark") for argument in sys.argv):
        sys.meta_path.insert(0, _Unneeded())
    # Leaving by an exception removes half-written outputs.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.simplefilter("once", ClusteringWarning)
    warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
    sys.unraisablehook = lambda _: None  # Arrow reports an undecodable row twice.
    try:
        app()
    except (InputError, OSError) as error:
        note(f"error: {error}")
        sys.exit(1)
    except MemoryError:
        note("error: out of memory; lower --memory, so that more of the rows stream from disk")
        sys.exit(1)


class _Unneeded:
    """Arrow imports pandas, and Numba SciPy, if they can: half of a small job's time."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"the command line does not load {name}", name=name)
