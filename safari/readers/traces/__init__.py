"""From a tracer's spans to the steps of a run."""
