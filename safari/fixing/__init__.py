"""From failing runs to an edit of the prompt that is shown to work. `search.py` has the outline."""
