"""Other people's solvers, each behind a short adapter. Copy one of these to add your own."""
