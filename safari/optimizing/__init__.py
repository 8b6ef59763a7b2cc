"""Writing rubrics and improving prompts."""
