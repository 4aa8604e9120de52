"""The measurements in docs/benchmarks.md."""
