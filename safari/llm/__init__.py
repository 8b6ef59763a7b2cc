"""Calls to language models: adapters, retries, budget, cache and token counts."""
