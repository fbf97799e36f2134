"""Count first: text becomes word counts, and the counts become merges."""
