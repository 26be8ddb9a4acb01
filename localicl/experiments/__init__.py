"""Many problems at once: comparisons, learning curves and risk."""
