"""Who is infected, from noisy tests of pooled samples?"""

from pathlib import Path

import localicl as li

pools = li.load(Path(__file__).with_name("pools.csv"), "disjunction").assuming(noise=0.05, prior=0.1)
chances = li.Posterior(pools).marginals().p
for bit in chances.argsort()[::-1][:4]:
    print(f"{pools.name(bit + 1)}: {chances[bit]:.3f}")
