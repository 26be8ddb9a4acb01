"""How near ApproxMC comes to the exact count, on a seeded family."""

import localicl as li

comparison = li.compare("perceptron:n=30,k=5,m=14", ["ganak", "approxmc:epsilon=0.5"], repeats=3, timeout=30)
for row in comparison.rows:
    print(f"{row.run.instance}  {row.run.backend:21} {row.run.values[0]:>8}  off by {row.error:.1%}")
