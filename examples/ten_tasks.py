"""Draws the optimal curve of each of the ten tasks: python ten_tasks.py [EPISODES [PICTURE]]."""

import sys

from matplotlib.figure import Figure

import localicl as li
from localicl.tasks.definitions import TASKS

count = int(sys.argv[1]) if len(sys.argv) > 1 else 128
path = sys.argv[2] if len(sys.argv) > 2 else "ten_tasks.png"

figure = Figure(figsize=(15, 6), layout="constrained")
for task, axes in zip(TASKS, figure.subplots(2, 5, sharey=True).flat):
    xs, ys, _ = li.episodes(task, n=28, count=count, length=40, seed=0)
    # Accuracy needs fewer particles than probabilities do.
    optimum = li.BayesBaseline(task, particles=1024).optimum(xs, ys)
    print(optimum)
    optimum.plot(axes=axes)
    axes.legend().remove()
    axes.set(title=f"{task} ({optimum.guarantee})", ylim=(0.4, 1.02))
    axes.grid(alpha=0.25)
    axes.label_outer()
figure.savefig(path, dpi=90)
