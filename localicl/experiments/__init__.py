"""Many problems at once: learning curves, risk and cubes."""
