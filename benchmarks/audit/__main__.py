"""Run the audit, and list every program at fault."""

import argparse
import re
from collections import Counter

from joblib import Parallel, delayed

from benchmarks.audit import judge
from benchmarks.audit.verdict import BEYOND
from benchmarks.report import table

FINDINGS = {
    "Ranked from one fit": lambda v: v.route == "ic_corrected",
    "Ranked by folds": lambda v: v.route == "cv",
    "GridSearchCV fails": lambda v: v.route == "invalid",
    "Only skwic fails": lambda v: v.route == "refused",
    "Only skwic's claim is optimistic": lambda v: v.is_optimistic,
    "Only GridSearchCV's claim is optimistic": lambda v: v.is_peer_optimistic,
    "skwic's pick is better": lambda v: v.gain > 0,
    "GridSearchCV's pick is better": lambda v: v.gain < 0,
    "skwic's pick is far better": lambda v: v.gain > BEYOND,
    "GridSearchCV's pick is far better": lambda v: v.gain < -BEYOND,
}


def main():
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__)
    parser.add_argument("--programs", type=int, default=200, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first one's number")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.programs)
    verdicts = []
    for verdict in Parallel(options.jobs, return_as="generator")(
        map(delayed(judge), seeds)
    ):
        verdicts.append(verdict)
        if (
            verdict.route == "refused"
            or verdict.is_optimistic
            or verdict.gain < -BEYOND
        ):
            print(verdict, end="\n\n", flush=True)
    counts = [
        [name, str(sum(map(holds, verdicts)))] for name, holds in FINDINGS.items()
    ]
    print(table(["Finding", "Programs"], counts), end="\n\n")
    reasons = Counter(
        re.sub(r"[\d.e+-]*\d", "N", v.reason)[:70] for v in verdicts if v.route == "cv"
    )
    print(table(["Folds", "Programs"], [[k, str(n)] for k, n in reasons.most_common()]))


if __name__ == "__main__":
    main()
