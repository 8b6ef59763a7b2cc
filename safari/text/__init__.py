"""Words, numbers and excerpts of plain text."""
