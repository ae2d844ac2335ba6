"""Compare PIC, its corrections, AIC and BIC in choosing a three-way table's model.

Each draw makes a true 2 x 3 x 3 table from one of the nine hierarchical models, samples
counts from it, and lets every criterion choose among all nine. It prints how often the
pick is the true model, and the pick's mean squared Hellinger distance from the truth
over that of AIC's pick, with a paired standard error.
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from scipy.special import softmax

from benchmarks.report import table
from skwic import LogLinear, PhiIC, hierarchical_terms
from skwic.criteria import Focus
from skwic.tables.criterion import table_bic

SHAPE = (2, 3, 3)
SIZES = (50, 200, 1000)
CELLS = np.indices(SHAPE).reshape(3, -1).T
MODELS = hierarchical_terms(range(3))
CRITERIA = {
    "AIC, which is PIC(0)": PhiIC(),
    "PIC(0), second order": PhiIC(0, "second_order"),
    "PIC(0), saturated": PhiIC(0, "saturated"),
    "PIC(0), bootstrap": PhiIC(0, "bootstrap", n_resamples=25, random_state=0),
    "PIC(2/3)": PhiIC(2 / 3),
    "PIC(2/3), second order": PhiIC(2 / 3, "second_order"),
    "PIC(2/3), saturated": PhiIC(2 / 3, "saturated"),
    "PIC(2/3), bootstrap": PhiIC(2 / 3, "bootstrap", n_resamples=25, random_state=0),
    "PIC(1)": PhiIC(1),
    "PIC(-1/2)": PhiIC(-0.5),
    "BIC": table_bic,
}


def true_probabilities(terms, rng):
    """Give each level of each term an independent normal effect."""
    shapes = [[n if j in term else 1 for j, n in enumerate(SHAPE)] for term in terms]
    return softmax(sum(rng.normal(0, 0.6, shape) for shape in shapes)).ravel()


def one_draw(n, index):
    """Return whether each criterion picks the true model, and its pick's distance."""
    rng = np.random.default_rng([n, index])
    true_model = index % len(MODELS)
    truth = true_probabilities(MODELS[true_model], rng)
    counts = rng.multinomial(n, truth)
    fits = list(LogLinear().fit_path(CELLS, counts, [{"terms": t} for t in MODELS]))
    focus = Focus.of(fits[0])
    picks = [
        np.argmin([c(fit, focus).value for fit in fits]) for c in CRITERIA.values()
    ]
    fitted = np.array([fits[pick].table.probabilities for pick in picks])
    return np.equal(picks, true_model), np.sum((fitted**0.5 - truth**0.5) ** 2, axis=1)


def column(n, n_draws, n_jobs):
    draws = Parallel(n_jobs)(delayed(one_draw)(n, index) for index in range(n_draws))
    hits, distance = np.transpose(draws, (1, 0, 2))
    aic = distance[:, :1]
    ratio = distance.mean(axis=0) / aic.mean()
    error = (distance - ratio * aic).std(axis=0, ddof=1) / np.sqrt(n_draws) / aic.mean()
    rows = zip(hits.mean(axis=0), ratio, error, strict=True)
    return ["{:.0%}, {:.2f} ± {:.2f}".format(*row) for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=450)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    columns = [column(n, options.draws, options.jobs) for n in SIZES]
    rows = list(zip(CRITERIA, *columns, strict=True))
    print(table(["Criterion", *(f"n = {n:,}" for n in SIZES)], rows))


if __name__ == "__main__":
    main()
