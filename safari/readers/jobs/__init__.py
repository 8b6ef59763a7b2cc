"""The folders that evaluation harnesses write, read as one run for each trial."""
