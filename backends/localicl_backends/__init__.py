"""One module for each backend, registered under the `localicl.backends` entry points."""
