import numpy as np
import pytest
from sklearn.metrics import log_loss

from skwic import (
    BivariateCopula,
    Bootstrap,
    WeightedICSearchCV,
    WeightedLogistic,
    information_criterion,
)
from skwic.fit.focus import Focus
from skwic.weights import ClassWeight, JointTail

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
Y = (X[:, 0] + rng.logistic(size=300) > 0).astype(int)


def score(criterion, X=X, y=Y, sample_weight=None, **options):
    model = WeightedLogistic(alpha=1e-3).fit(X, y, sample_weight)
    return information_criterion(
        model, X, y, criterion=criterion, sample_weight=sample_weight, **options
    )


def test_equals_refits_to_the_resampled_rows():
    model, resamples = WeightedLogistic(alpha=0.01, class_weight={1: 3}), []
    (fit,) = model.fit_path(X, Y, [{}])

    def refit(counts):
        resamples.append(np.repeat(np.arange(300), counts.astype(int)))
        return model.fit_path(X, Y, [{}], counts)

    def gap(fitted, rows):
        on_all, on_rows = (
            log_loss(
                y, fitted.predict_proba(x), sample_weight=1 + 2 * y, normalize=False
            )
            for x, y in [(X, Y), (X[rows], Y[rows])]
        )
        return on_all - on_rows

    focus = Focus.of(fit)
    found = Bootstrap(5, 0).resample(refit, None, fit, focus).value(fit, focus, 0)
    original = fit.to_estimator()
    bias = [gap(model.fit(X[r], Y[r]), r) - gap(original, r) for r in resamples]
    assert [len(rows) for rows in resamples] == [300] * 5
    assert found.penalty == pytest.approx(2 * np.mean(bias), rel=1e-4)


@pytest.mark.parametrize("score_weight", [None, ClassWeight({1: 4})])
def test_agrees_with_the_expansion(score_weight):
    found = score(Bootstrap(150, 0), score_weight=score_weight)
    # With groups the default is the leave-out loss, without a linear model's charges.
    expected = score(
        "ic_corrected", score_weight=score_weight, groups=np.arange(len(Y))
    )
    assert found.penalty == pytest.approx(expected.penalty, rel=0.2)


def test_seeds():
    first, again, other = (score(Bootstrap(3), random_state=k).value for k in (0, 0, 1))
    assert first == again != other
    assert score(Bootstrap(3, 7), random_state=0) == score(
        Bootstrap(3, 7), random_state=1
    )


def test_groups_are_drawn_whole_and_zero_weights_not_at_all():
    alone = score(Bootstrap(5, 0)).value
    twice = np.tile(X, (2, 1)), np.tile(Y, 2)
    grouped = score(Bootstrap(5, 0), *twice, groups=np.arange(600) % 300)
    assert grouped.value == pytest.approx(2 * alone)
    padded = score(Bootstrap(5, 0), *twice, sample_weight=np.arange(600) < 300)
    assert padded.value == pytest.approx(alone)


def test_infinite_when_most_refits_fail():
    (fit,) = WeightedLogistic().fit_path(X, Y, [{}])
    focus = Focus.of(fit)
    resampled = Bootstrap(3, 0).resample(lambda _: [ValueError()], None, fit, focus)
    assert resampled.value(fit, focus, 0).value == np.inf


def test_needs_a_resample():
    with pytest.raises(ValueError, match="n_resamples"):
        Bootstrap(0)


def test_a_tail_weight_on_a_copula_takes_the_proper_form():
    pairs = BivariateCopula.from_params("gumbel", theta=1.7).sample(2000, 0)
    search = WeightedICSearchCV(
        BivariateCopula(),
        {"family": ["gumbel", "clayton", "gaussian"]},
        criterion=Bootstrap(10),
        score_weight=JointTail(0.1, 8),
        random_state=0,
    )
    assert search.fit(pairs).best_params_ == {"family": "gumbel"}
