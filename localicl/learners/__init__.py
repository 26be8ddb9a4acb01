"""The predictors, and the posterior that answers for the Bayesian ones."""
