"""All that the verifiers of the toolkits share. Nothing here knows which toolkits there are.

`toolkits/verify_dispatch.py` picks a toolkit's `Verifier` and hands it an empty `Findings`. The
verifier lays each of its vocabularies beside ours as a `Side`, and records what differs, what is
the same and what it had to leave out. The `Verdict` follows from that.
"""
