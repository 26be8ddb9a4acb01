"""A folder for each engine and one for outside solvers, registered under `localicl.backends`."""
