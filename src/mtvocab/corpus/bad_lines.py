"""Raises an error at a line that cannot be read or, if the user says so, skips and reports it."""

from mtvocab.errors import MtvocabError, option, warn


class BadLines:
    """Raises an error at the first bad line of one input or, with `skip`, counts them all.

    `skip` is None where the user cannot choose to skip, so that the error does not offer it.
    """

    def __init__(self, *, skip: bool | None = None) -> None:
        self.skip = skip
        # The CSV reader sets this to a dict, to get what remains of each line that is not text.
        self.remains: dict[int, str] | None = None
        self._count = 0
        self._first: tuple[int, MtvocabError] | None = None

    def found(self, line: int, error: MtvocabError, count: int = 1) -> None:
        """Raise `error`, or note that `count` lines are skipped, of which `line` is the first."""
        if not self.skip:
            hint = f" Or leave such lines out: {option('skip_bad_lines')}."
            raise (error if self.skip is None else MtvocabError(f"{error}{hint}")) from None
        self._count += count
        # A block is checked for one kind of fault after another, so lines come out of order.
        if self._first is None or line < self._first[0]:
            self._first = line, error

    def found_unreadable(self, line: int, error: MtvocabError, remains: str) -> None:
        """Do as `found` does, for a line that is not text. `remains` is what can be made of it."""
        self.found(line, error)
        if self.remains is not None:
            self.remains[line] = remains

    def also_skipped(self, count: int) -> None:
        """Note that `count` more lines are skipped, because they share a row with a bad one."""
        self._count += count

    def report(self, name: str) -> None:
        """Warn of the skipped lines, if there were any, once the input `name` has been read."""
        if self._first:
            lines = "line" if self._count == 1 else "lines"
            warn(f"{name}: skipped {self._count:,} bad {lines}. The first: {self._first[1]}")
