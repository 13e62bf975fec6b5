"""How often the real gate promotes, and at what cost, when evals draw seeded numbers.

    python -m ops.bench_gate [--count N] [--runs N]

`first` is a run's first challenger, after the fewest repeats that the gate ever takes. `later` is the mean over a
run's first 25. A stall makes an eval 5 to 50 sigma worse. Exits 1 if a target is missed.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from tests.judge.simulation import World, false_claims, tally

WORLDS = {
    "Gaussian": (World(), (0, 2, 3, 10)),
    "on four devices": (World(devices=4), (0, 3)),
    "best of 10 nominated": (World(tries=10), (0,)),
    "5% of evals stall": (World(stalls=0.05), (0, 2, 3, 10)),
    "after a tenfold gain": (World(leap=10), (0, 3)),
    "seed noise 10 times larger": (World(seed_sigma=20), (0, 3, 10)),
    "whole scores, sigma 1": (World(sigma=1, score=round), (0, 3, 10)),
    "score is a coin toss": (World(sigma=0.2, score=int), (0,)),
    "challenger 3 times noisier": (World(challenger_sigma=6), (0,)),
    "challenger 10 times noisier": (World(challenger_sigma=20), (0,)),
    "the same, after 6 calm ones": (World(challenger_sigma=20, earlier=6), (0,)),
}
TARGETS = {
    ("Gaussian", 0): lambda found: found.promoted <= 0.01,
    ("best of 10 nominated", 0): lambda found: found.promoted <= 0.01,
    ("5% of evals stall", 0): lambda found: found.promoted <= 0.02,
    ("on four devices", 0): lambda found: found.promoted <= 0.01,
    ("on four devices", 3): lambda found: found.promoted >= 0.95,
    ("Gaussian", 3): lambda found: found.promoted >= 0.95,
    ("Gaussian", 10): lambda found: found.mean_pairs <= 3,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=10_000, help="challengers for each figure")
    parser.add_argument("--runs", type=int, default=1000, help="runs of fifty no-gain challengers")
    options, missed = parser.parse_args(), False
    with ProcessPoolExecutor() as pool:
        rows = {
            (name, sigmas): [
                pool.submit(tally, world, sigmas * world.sigma * world.leap, options.count, n) for n in (1, 25)
            ]
            for name, (world, gains) in WORLDS.items()
            for sigmas in gains
        }
        claims = {
            name: pool.submit(false_claims, WORLDS[name][0], options.runs)
            for name in ("Gaussian", "5% of evals stall", "score is a coin toss")
        }
        print(f"{'':34}{'first':>28}{'later':>28}\n{'Eval':28}{'Gain':>6}" + "   promoted  pairs  within 3" * 2)
        for (name, sigmas), futures in rows.items():
            found, target = [future.result() for future in futures], TARGETS.get((name, sigmas))
            missed |= (miss := bool(target) and not all(map(target, found)))
            cells = "".join(f"{f.promoted:11.2%}{f.mean_pairs:7.2f}{f.within_three_pairs:10.1%}" for f in found)
            print(f"{name:28}{sigmas:6}{cells}" + "  MISSED" * miss, flush=True)
        print(f"\nOf {options.runs} runs of fifty no-gain challengers, those that claim a gain (at most 5%):")
        for name, future in claims.items():
            missed |= future.result() > 0.05
            print(f"{name:28}{future.result():6.1%}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
