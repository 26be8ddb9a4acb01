"""Backends side by side: runs, verdicts and reports."""
