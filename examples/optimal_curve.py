"""The best accuracy that any learner can have, to draw beside a transformer's."""

import numpy as np

import localicl as li

episodes = 200
steps = 30
n = 11
rng = np.random.default_rng(0)
xs = rng.choice((-1, 1), (episodes, steps, n))
hidden = rng.choice((-1, 1), (episodes, 1, n))
ys = (xs * hidden).sum(axis=2) >= 0

p = li.predictive_curves(li.BinarizedPerceptron(n), xs, ys)
accuracy = ((p >= 0.5) == ys).mean(axis=0)
for step in range(0, steps, 5):
    print(f"after {step:2} examples: {accuracy[step]:.2f}")
