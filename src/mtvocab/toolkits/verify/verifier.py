"""The former names of `findings` and `sides`, until their users have moved."""

from mtvocab.formats.agreement import Encode, encoder
from mtvocab.toolkits.verify.findings import Cause
from mtvocab.toolkits.verify.findings import Findings as Verifier
from mtvocab.toolkits.verify.sides import SIDES, Side, in_their_spelling

__all__ = ["SIDES", "Cause", "Encode", "Side", "Verifier", "encoder", "in_their_spelling"]
