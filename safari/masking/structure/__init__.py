"""Secrets whose name is not beside them: it heads their column, is in their command, or is a sibling."""
