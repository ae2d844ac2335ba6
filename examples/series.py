"""Smooth real series: a trend in correlated noise, and a season with a missing year."""

import matplotlib.pyplot as plt
import numpy as np
from statsmodels.datasets import elnino

from skwic import smooth_batch

# NOAA's monthly sea surface temperature off Peru, 1950 to 2010.
table = elnino.load_pandas().data.set_index("YEAR")
months = np.arange("1950-01", "2011-01", dtype="datetime64[M]").astype("datetime64[D]")
anomaly = (table - table.mean()).to_numpy().ravel()
recent = table.to_numpy().ravel()[-120:].copy()
recent[50:62] = np.nan

figure, axes = plt.subplots(3, figsize=(9, 7), layout="constrained")
results = [
    smooth_batch(months, anomaly),
    smooth_batch(months, anomaly, autocorrelation=0),
    smooth_batch(months[-120:], recent, season=np.timedelta64(8766, "h")),
]
titles = "The anomaly's trend", "Taking months as independent", "A year filled"
for ax, result, title in zip(axes, results, titles, strict=True):
    result.plot(ax=ax)
    ax.set(title=f"{title}: {result.edf:.0f} degrees of freedom", ylabel="°C")
    print(f"{title}: edf {result.edf:.1f}, correlation {result.autocorrelation:.2f}")
figure.savefig("series.png", dpi=90)
