"""An adapter for each provider's API."""
