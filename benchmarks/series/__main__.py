"""Smoothing of series beside mgcv and Whittaker smoothers."""

import argparse

from benchmarks.series import clouds, gaps, noise

PARTS = {"noise": noise, "gaps": gaps, "clouds": clouds}


def main():
    parser = argparse.ArgumentParser(f"python -m {__package__}", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(PARTS[options.part].report(options.draws, options.seed))


if __name__ == "__main__":
    main()
