"""The loops of our own engines. See `localicl.runtime.kernels` for how they are run."""
