import numpy as np
import pytest

from skwic.splines.batch import smooth


@pytest.fixture
def batch():
    """Twelve complete series, and six that each have their own gaps."""
    rng = np.random.default_rng(0)
    x = np.linspace(0, 10, 80)
    Y = np.sin(rng.uniform(0.5, 2, (18, 1)) * x) + rng.normal(0, 0.3, (18, 80))
    Y[12:][rng.random((6, 80)) < 0.2] = np.nan
    Y[12, :7] = Y[13, -9:] = Y[14, 30:45] = np.nan
    return x, Y


@pytest.fixture
def small_chunks(monkeypatch):
    """Cut `batch` into chunks of four series."""
    monkeypatch.setattr(smooth, "_SPECTRAL_CHUNK", 320)
    monkeypatch.setattr(smooth, "_NEWTON_CHUNK", 320)
