"""Random whole programs, whose claimed scores are checked on held-out rows.

::

    python -m benchmarks.audit [--programs N] [--first N] [--jobs N]

A program is a table, Pipeline steps, an estimator, a grid, a scorer and weights. Each
is run with `WeightedICSearchCV` and with ``GridSearchCV``. Its number is its seed.
"""

from benchmarks.audit.programs import draw_program
from benchmarks.audit.verdict import Verdict, judge

__all__ = ["Verdict", "draw_program", "judge"]
