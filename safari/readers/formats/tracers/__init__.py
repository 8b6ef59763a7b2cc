"""The exports of tracing tools."""
