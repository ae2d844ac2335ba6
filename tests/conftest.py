"""Fixtures for the published data sets, which are not part of the repository."""

import os
from pathlib import Path

import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

DATA = Path(os.environ.get("SKWIC_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data_file():
    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is absent; set SKWIC_DATA to the folder that holds it")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def heart(data_file):
    table = pd.read_csv(data_file("SAheart.csv"))
    table["famhist"] = table["famhist"] == "Present"
    return table[["tobacco", "ldl", "famhist", "age"]].astype(float), table["chd"]


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread(request):
    """Use one thread, since more only slow such small problems down."""
    with threadpool_limits(None if "thread" in request.path.name else 1):
        yield
