"""Progress bars: on request, and for long calls in a terminal or a notebook."""

import sys
import threading
import time
import traceback
from dataclasses import dataclass, field

from tqdm.auto import tqdm

from .._checks import check_number
from .devices import pool_worker_number

_QUIET_SECONDS = 3.0  # fewer flash bars at short fits; more leave a user wondering


def check_verbose(verbose: int | str) -> None:
    check_number("verbose", verbose, 0, integer=True, also=["auto", False, True])


@dataclass(frozen=True)
class Progress:
    """The bars of one call. Without a ``title`` there are none."""

    title: str | None = None
    asked: bool = True  # if not, bars appear after a delay and are cleared at the end
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, title: str, verbose: int | str) -> "Progress":
        if verbose == "auto":
            return cls(title if _is_interactive() and not _in_a_search() else None, asked=False)
        return cls(title if verbose else None)

    def bar(self, stage: str, total: int, done: int = 0, unit: str = " steps") -> tqdm:
        wait = 0.0 if self.asked else self.started + _QUIET_SECONDS - time.monotonic()
        return tqdm(
            desc=f"{self.title} {stage}",
            total=total,
            initial=done,
            unit=unit,
            disable=self.title is None,
            delay=max(wait, 0.0),
            leave=self.asked,
        )


SILENT = Progress()


def _is_interactive() -> bool:
    """Whether stderr is a terminal or a notebook, and not to a log."""
    stream = sys.stderr
    if any(cls.__module__.startswith("ipykernel.") for cls in type(stream).__mro__):
        return True
    return hasattr(stream, "isatty") and not getattr(stream, "closed", False) and stream.isatty()


def _in_a_search() -> bool:
    """Whether this is one of many fits, whose bars would overwrite each other."""
    if pool_worker_number() is not None or threading.current_thread() != threading.main_thread():
        return True
    callers = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None))
    return any(name.startswith("sklearn.model_selection.") for name in callers)
