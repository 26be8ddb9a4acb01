"""What is learnt: local functions, classes, priors and whole problems."""
