import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from skwic.likelihood.copulas import FAMILIES, Pairs, Rotated

CASES = [
    ("gaussian", (0.6,), 0),
    ("gaussian", (-0.8,), 0),
    ("student", (0.5, 4.0), 0),
    ("student", (-0.3, 11.0), 0),
    ("frank", (5.0,), 0),
    ("frank", (-3.0,), 0),
    *[(f, (2.0,), r) for f in ("clayton", "gumbel", "joe") for r in (0, 90, 180, 270)],
]
UNIT = np.random.default_rng(0).uniform(size=(2, 200))
each_case = pytest.mark.parametrize(("family", "parameters", "rotation"), CASES)


@each_case
def test_formulas_equal_pyvinecopulib(family, parameters, rotation):
    pv = pytest.importorskip("pyvinecopulib")
    peer = pv.Bicop(
        family=getattr(pv.BicopFamily, family),
        rotation=rotation,
        parameters=np.array(parameters)[:, None],
    )
    copula = Rotated(FAMILIES[family], rotation)
    assert_allclose(
        copula.log_density(UNIT, parameters), np.log(peer.pdf(UNIT.T)), atol=1e-9
    )
    assert_allclose(copula.cdf(UNIT, parameters), peer.cdf(UNIT.T), atol=1e-10)
    assert_allclose(copula.kendall_tau(parameters), peer.tau, atol=1e-10)


@each_case
def test_density_integrates_to_one(family, parameters, rotation):
    z = np.linspace(-6, 6, 161)
    nodes = np.reshape(np.meshgrid(special.ndtr(z), special.ndtr(z)), (2, -1))
    mass = stats.norm.pdf(z) * (z[1] - z[0])
    density = np.exp(Rotated(FAMILIES[family], rotation).log_density(nodes, parameters))
    assert_allclose(density @ np.outer(mass, mass).ravel(), 1, atol=1e-6)


@each_case
def test_samples_have_the_stated_tau_and_cdf(family, parameters, rotation):
    copula = Rotated(FAMILIES[family], rotation)
    sample = copula.sample(8000, np.random.RandomState(0), parameters)
    tau = stats.kendalltau(*sample).statistic
    assert_allclose(tau, copula.kendall_tau(parameters), atol=0.025)
    points = np.array([[0.1, 0.1, 0.9, 0.5, 1.0, 0.3], [0.1, 0.9, 0.1, 0.5, 0.3, 1.0]])
    share = (sample[:, :, None] <= points[:, None]).all(axis=0).mean(axis=0)
    assert_allclose(share, copula.cdf(points, parameters), atol=0.02)


@each_case
def test_tail_dependence_is_the_limit_of_the_cdf(family, parameters, rotation):
    copula, level = Rotated(FAMILIES[family], rotation), 1e-9
    low, high = copula.cdf(np.tile([level, 1 - level], (2, 1)), parameters)
    limits = low / level, (high - 1 + 2 * level) / level
    assert_allclose(copula.tail_dependence(parameters), limits, atol=5e-3)


@pytest.mark.parametrize("rotation", [0, 90, 180])
@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize("family", FAMILIES)
def test_corners_at_the_limits_of_the_parameters(family, end, rotation):
    copula, parameters = (
        Rotated(FAMILIES[family], rotation),
        FAMILIES[family].limits[end],
    )
    edge = [1e-300, 1e-12, 0.5, 1 - 1e-12, 1 - 1e-16]
    corners = np.reshape(np.meshgrid(edge, edge), (2, -1))
    assert np.isfinite(copula.log_density(corners, parameters)).all()
    assert np.isfinite(copula.cdf(corners, parameters)).all()
    sample = copula.sample(1000, np.random.RandomState(0), parameters)
    assert sample.min() > 0 and sample.max() < 1
    assert stats.kstest(sample[1], "uniform").pvalue > 1e-3
    tau = copula.kendall_tau(parameters)
    assert_allclose(
        stats.kendalltau(*sample).statistic, tau, atol=0.06 * (1.05 - abs(tau))
    )


@pytest.mark.parametrize(
    ("family", "theta"),
    [
        ("clayton", 1e-9),
        ("gumbel", 1 + 1e-9),
        ("joe", 1 + 1e-9),
        ("frank", 0),
        ("frank", -1e-9),
    ],
)
def test_near_independence(family, theta):
    copula = Rotated(FAMILIES[family], 0)
    assert_allclose(copula.log_density(UNIT, (theta,)), 0, atol=1e-7)
    assert_allclose(copula.cdf(UNIT, (theta,)), UNIT.prod(axis=0), atol=1e-9)
    assert_allclose(copula.kendall_tau((theta,)), 0, atol=1e-8)


def test_student_cdf_at_a_fractional_df():
    rho, df = 0.7, 2.6

    def by_conditioning(u, v):
        def conditional(x):
            scale = np.sqrt((df + x**2) * (1 - rho**2) / (df + 1))
            return special.stdtr(df + 1, (y - rho * x) / scale) * law.pdf(x)

        law = stats.t(df)
        y = law.ppf(v)
        return integrate.tanhsinh(conditional, -np.inf, law.ppf(u)).integral

    points = np.array([[0.01, 0.5, 0.5, 0.5001, 0.95], [0.02, 0.5, 0.2, 0.9, 0.3]])
    found = Rotated(FAMILIES["student"], 0).cdf(points, (rho, df))
    assert_allclose(found, [by_conditioning(*point) for point in points.T], atol=1e-9)


@pytest.mark.parametrize("n", [300, 60_000])
@pytest.mark.parametrize("df", [2.0, 3.7, 50.0])
def test_interpolated_student_quantiles_invert_the_cdf(df, n):
    unit = np.geomspace(1e-30, 0.5, 2 * n).reshape(2, n)
    quantiles = Pairs.of(unit).quantiles
    assert_allclose(special.stdtr(df, quantiles.student(df)), unit, rtol=1e-9)
    if n < 1000:
        assert_allclose(quantiles.student(np.full(n, df)), quantiles.student(df), 1e-9)
