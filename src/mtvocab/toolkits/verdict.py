"""Keeps the pickles of earlier releases loading, which name this module."""

from mtvocab.toolkits.verify.verdict import Difference, Verdict

__all__ = ["Difference", "Verdict"]
