"""Shows progress in a terminal or a notebook. Logs and pipes get no bars."""

import sys
import warnings
from typing import Any


def progress_bar(title: str, *, show: bool, total: int | None = None, unit: str = "B") -> Any:
    """Return a `tqdm` bar on stderr that appears once the work has taken half a second."""
    with warnings.catch_warnings(action="ignore"):  # tqdm's advice to install ipywidgets
        from tqdm.auto import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=title,
        total=total,
        unit=unit,
        unit_scale=True,
        delay=0.5,
        miniters=0,
        leave=False,
        disable=not (show and watched),
    )


def announce(message: str) -> None:
    """Print a line on stderr, which stays when the bars are gone."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)
