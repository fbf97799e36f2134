"""The result of `verify`, and its report."""

from dataclasses import dataclass
from typing import Literal

_CAUSES_SHOWN = 5


@dataclass(frozen=True)
class Difference:
    """Something that differs, with one of its causes."""

    what: str  # the first tokens or lines that differ
    place: str  # the file to change, with the line if there is one
    cause: str
    remedy: str


@dataclass(frozen=True)
class Verdict:
    """Holds what `verify` found. It is true if nothing differs, and prints as a report."""

    other: str  # what was verified
    differences: tuple[Difference, ...]  # one for each cause
    checked: tuple[str, ...]
    unchecked: tuple[str, ...]  # what could not be checked, and why
    notes: tuple[str, ...]  # what changes no ID, but may not be meant
    left_out: tuple[str, ...] = ()  # what could not be checked, in a few words each

    @property
    def answer(self) -> Literal["the same IDs", "other IDs", "no difference found"]:
        """The answer of the first line. It is the last of the three if anything is unchecked."""
        if self.differences:
            return "other IDs"
        return "no difference found" if self.unchecked else "the same IDs"

    def __bool__(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        but = f", but not checked: {'; '.join(self.left_out)}" if self and self.left_out else ""
        lines = [f"{self.other}: {self.answer}{but}."]
        by_effect: dict[str, list[Difference]] = {}
        for difference in self.differences:
            by_effect.setdefault(difference.what, []).append(difference)
        for what, causes in by_effect.items():
            lines.append(f"Differs: {what}")
            for found in causes[:_CAUSES_SHOWN]:
                lines.append(f"  {found.place}: {found.cause} {found.remedy}".rstrip())
            if len(causes) > _CAUSES_SHOWN:
                lines.append(f"  And {len(causes) - _CAUSES_SHOWN:,} more causes.")
        lines += [f"Checked: {text}" for text in self.checked]
        lines += [f"Not checked: {text}" for text in self.unchecked]
        lines += [f"Note: {text}" for text in self.notes]
        return "\n".join(lines)
