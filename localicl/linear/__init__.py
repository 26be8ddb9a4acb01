"""The improper learners' features, linear programs and linear systems."""
