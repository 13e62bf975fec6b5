"""Dollars, hours and device use of the same scripted work, as EAT runs it and as the original arranges it.

    ops/sealed.sh python -m ops.efficiency [--profile NAME]... [--arm NAME]... [--iterations N] [--keep DIR]

Ratios are to the first arm. Asked for no part, it runs the whole, checks the targets, and exits 1 if one is missed.
"""

import argparse
import math
import sys
from pathlib import Path
from statistics import geometric_mean

from ops.efficiency.arms import ARMS
from ops.efficiency.bounds import fewest_hours, fewest_usd
from ops.efficiency.profiles import CROWD, PROFILES
from ops.efficiency.trial import run_trial

MOST_RATIO, MOST_IDLE = 0.5, 0.05
WORK = {**PROFILES, "crowd": CROWD}


def measure(work, cases, keep):
    print("profile   arm               dollars (supervisor)  hours  teams  hand-overs  calls  renewals  score  real s")
    figures = {}
    for profile, arm in cases:
        f = figures[profile, arm] = run_trial(work[profile], ARMS[arm], keep and keep / f"{profile}-{arm}")
        print(
            f"{profile:9} {arm:17} {f.usd:7.2f} {f.supervisor_usd:12.2f} {f.hours:6.2f} {f.teams:6} "
            f"{f.handovers:11} {f.calls:6} {f.renewals:9} {f.score:6.2f} {f.real_sec:7.0f}",
            flush=True,
        )
    return figures


def compare(figures, profiles, arm, base):
    """Prints the ratios, and returns their geometric means."""
    means = []
    for field in ("usd", "hours"):
        ratios = {p: getattr(figures[p, arm], field) / getattr(figures[p, base], field) for p in profiles}
        means.append(geometric_mean(ratios.values()))
        print(f"{arm} / {base}, {field}: {means[-1]:.3f} ({', '.join(f'{p} {x:.3f}' for p, x in ratios.items())})")
    return means


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--profile", action="append", choices=WORK)
    parser.add_argument("--arm", action="append", choices=ARMS)
    parser.add_argument("--iterations", type=int, default=math.inf, help="Run only the first of each profile.")
    parser.add_argument("--keep", type=Path, help="Copy each run's folder here.")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists. Give --keep a new folder.")
    whole = not (options.profile or options.arm or options.iterations < math.inf)
    profiles, arms = options.profile or list(PROFILES), options.arm or ["original", "ours"]
    cases = [(profile, arm) for profile in profiles for arm in arms] + [("crowd", "ours")] * whole
    work = {name: profile.first(options.iterations) for name, profile in WORK.items()}
    figures = measure(work, cases, options.keep)
    means = [mean for arm in arms[1:] for mean in compare(figures, profiles, arm, arms[0])]
    if crowd := figures.get(("crowd", "ours")):
        print(
            f"8 workers on 2 devices: idle {crowd.idle_in_journal:.2%} of the waiting time by the journal, and "
            f"{crowd.idle_in_jobs:.2%} as the jobs saw it"
        )
    for unit, fewest in (("dollars", fewest_usd), ("hours", fewest_hours)):
        print(f"Fewest possible {unit}:", ", ".join(f"{name} {fewest(work[name]):.2f}" for name in profiles))
    doubles = sum(f.double_leases for f in figures.values())
    print(f"Double leases: {doubles}")
    if not whole:
        return 0
    met = {
        "dollars": means[0] <= MOST_RATIO,
        "hours": means[1] <= MOST_RATIO,
        "idle devices": max(crowd.idle_in_journal, crowd.idle_in_jobs) <= MOST_IDLE,
        "exclusive leases": not doubles,
    }
    print("Targets:", ", ".join(f"{name} {'met' if ok else 'MISSED'}" for name, ok in met.items()))
    return int(not all(met.values()))


if __name__ == "__main__":
    sys.exit(main())
