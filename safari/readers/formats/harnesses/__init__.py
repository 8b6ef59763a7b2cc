"""The results of benchmarks and evaluation harnesses."""
