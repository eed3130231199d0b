"""Simulated instruments, for the demo, the tests and the benchmarks."""
