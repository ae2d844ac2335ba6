import numpy as np
import pytest

from skwic.families.classes import Binomial, Multinomial
from skwic.families.gaussian import Gaussian
from skwic.families.poisson import Poisson
from skwic.linear.active_set import ElasticNetPath

LOSSES = {
    "gaussian": Gaussian,
    "binomial": lambda y: Binomial(1.0 * (y > 0)),
    "poisson": lambda y: Poisson(np.round(np.exp(y))),
    "multinomial": lambda y: Multinomial(
        np.digitize(y, [-0.5, 0.5]), np.arange(3), np.eye(3)
    ),
}
DESIGNS = {
    "nearly square": lambda rng: rng.normal(size=(40, 38)),
    "correlated": lambda rng: (
        rng.normal(size=(80, 1)) + rng.normal(size=(80, 20)) / 100
    ),
    "unscaled": lambda rng: rng.normal(size=(80, 9)) * np.logspace(0, 5, 9),
    "one-hot, twice": lambda rng: np.tile(np.eye(8)[rng.integers(8, size=80)], 2),
    "single precision": lambda rng: rng.normal(size=(2000, 50)),
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("design", DESIGNS)
def test_solutions_meet_the_optimality_conditions(loss, design):
    rng = np.random.default_rng(0)
    X = DESIGNS[design](rng)
    y = X[:, 0] + rng.normal(size=len(X))
    path = ElasticNetPath(X, LOSSES[loss](y), rng.uniform(0, 2, len(X)), True)
    for l1 in [30, 0.01, 3, 0.3]:
        point, _, _, converged, *_ = path.solve(l1, 0.0)
        slopes, pull = point.coefficients[1:], -point.gradient[1:]
        excess = np.where(slopes == 0, abs(pull) - l1, abs(pull - l1 * np.sign(slopes)))
        assert converged
        assert (1e-4 * np.linalg.norm(X, axis=0) > excess.T).all()
