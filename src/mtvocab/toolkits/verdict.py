"""What `verify` found."""

from dataclasses import dataclass

_CAUSES_SHOWN = 5


@dataclass(frozen=True)
class Difference:
    what: str  # the first tokens or lines that differ
    place: str  # the file to change, with the line if there is one
    cause: str
    remedy: str


@dataclass(frozen=True)
class Verdict:
    """True if nothing differs. Printed, it is the report of `mtvocab verify`."""

    other: str  # what was verified
    differences: tuple[Difference, ...]  # one for each cause
    checked: tuple[str, ...]
    unchecked: tuple[str, ...]  # what could not be checked, and why
    notes: tuple[str, ...]  # what changes no ID, but may not be meant

    def __bool__(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        lines = [f"{self.other}: {self._answer()}."]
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

    def _answer(self) -> str:
        if self.differences:
            return "other IDs"
        return "the same IDs, in what could be checked" if self.unchecked else "the same IDs"
