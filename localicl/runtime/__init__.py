"""Limits, killable processes, compiled kernels and executors."""
