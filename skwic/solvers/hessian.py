"""The Hessian of a penalized linear model, factorized or only applied.

Coefficients have shape (p,), or (p, K) for a predictor of length K. A penalty is a
(p, p) matrix or its diagonal, and acts on each of the K columns alike.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from scipy.linalg import lapack, qr
from scipy.sparse.linalg import LinearOperator, cg

from skwic._blocks import blocks
from skwic._typing import BoolArray, FloatArray, IntArray
from skwic.families.softmax import SoftmaxCurvature
from skwic.solvers.design import Design
from skwic.solvers.low_rank import Arrow, LowRank, Matrix, add_diagonal, product_trace

# The most coefficients for which a Hessian is factorized: 128 MB and about a second.
MAX_COEFFICIENTS = 4096
# A Gram matrix costs the square of the classes, and a gradient only their number, so
# many classes have a lower limit.
MANY_OUTPUTS, _MAX_WITH_MANY_OUTPUTS = 20, 1200
# The share of a diagonal entry that must outlast elimination, by precision.
_SINGLE_PIVOT, _DOUBLE_PIVOT = 2e-3, 1e-13

Curvature = FloatArray | SoftmaxCurvature


def max_coefficients(n_outputs: int) -> int:
    """Return the most coefficients for which a Hessian is factorized."""
    return _MAX_WITH_MANY_OUTPUTS if n_outputs > MANY_OUTPUTS else MAX_COEFFICIENTS


def apply_penalty(penalty: FloatArray, coefficients: FloatArray) -> FloatArray:
    """Return the gradient of ``θ′ penalty θ / 2``."""
    return penalty @ coefficients if penalty.ndim == 2 else (penalty * coefficients.T).T


@dataclass(frozen=True)
class FactorizedHessian:
    """``gram + penalty`` as a Cholesky factor.

    Attributes
    ----------
    gram : ndarray of shape (pK, pK)
        The Hessian of the loss, in the order of the flattened coefficients.
    factor : ndarray of shape (r, r)
        The upper triangular factor on the `free` coefficients.
    free : ndarray of bool, or None for all
        The others are held still: they are inactive, or repeat earlier columns.
    smallest_pivot : float
        The least share of a diagonal entry that outlasted elimination.
    """

    gram: Matrix
    factor: FloatArray
    free: BoolArray | None
    smallest_pivot: float

    def solve(self, gradient: FloatArray) -> FloatArray:
        """Return ``H⁻¹ gradient``."""
        flat = gradient.ravel()
        if self.free is None:
            return lapack.dpotrs(self.factor, flat)[0].reshape(gradient.shape)
        return (self.root @ (flat @ self.root)).reshape(gradient.shape)

    @cached_property
    def root(self) -> FloatArray:
        """The upper triangular R with ``R R′ = H⁻¹``."""
        inverse = lapack.dtrtri(self.factor)[0] if self.factor.size else self.factor
        if self.free is None:
            return inverse
        root = np.zeros((len(self.free),) * 2)
        root[np.ix_(self.free, self.free)] = inverse
        return root

    @cached_property
    def inverse(self) -> Matrix:
        """H⁻¹."""
        return self.root @ self.root.T

    @property
    def edf(self) -> float:
        """The trace of ``H⁻¹ gram``."""
        return product_trace(self.inverse, self.gram)

    @property
    def log_determinant(self) -> float:
        """That of H on the `free` coefficients."""
        return 2 * float(np.log(np.abs(self.factor.diagonal())).sum())

    def influence(self, design: Design) -> FloatArray:
        """Return ``xᵢ′H⁻¹xᵢ`` for each row."""
        return design.squared_norms(self.root)

    def apply_penalty(self, changes: FloatArray) -> FloatArray:
        """Return the penalty times rows of changes in the free coefficients."""
        free = slice(None) if self.free is None else self.free
        product = -changes @ self.gram
        product[:, free] += changes[:, free] @ self.factor.T @ self.factor
        return product

    @property
    def squared_edf(self) -> float:
        """The trace of its square."""
        hat = self.inverse @ self.gram
        return float(np.vdot(hat, hat.T))


@dataclass(frozen=True)
class ArrowHessian(FactorizedHessian):
    """One whose `matrix` is an `Arrow`; `factor` and `root` are those of its within."""

    matrix: Arrow

    def solve(self, gradient: FloatArray) -> FloatArray:
        head, tail = np.split(gradient, [len(self.matrix.head)])
        head = super().solve(head - tail @ self.matrix.loading)
        return np.append(head, tail / self.matrix.tail - self.matrix.loading @ head)

    @cached_property
    def inverse(self) -> LowRank:
        root = np.vstack([self.root, -self.matrix.loading @ self.root])
        return LowRank(
            np.append(np.zeros(root.shape[1]), 1 / self.matrix.tail), root, root
        )

    @property
    def log_determinant(self) -> float:
        return super().log_determinant + float(np.log(self.matrix.tail).sum())

    def influence(self, design: Design) -> FloatArray:
        return design.quadratic(self.inverse)

    @property
    def squared_edf(self) -> float:
        return product_trace(self.inverse @ self.gram @ self.inverse, self.gram)


def factorize(
    gram: Matrix, penalty: FloatArray, active: BoolArray | None = None
) -> FactorizedHessian:
    """Factorize ``gram + penalty`` on the `active` coefficients."""
    if isinstance(gram, Arrow):
        arrow = add_diagonal(gram, penalty + 1e-100)
        head = factorize(arrow.within, np.zeros(len(gram.head)))
        return ArrowHessian(gram, head.factor, head.free, head.smallest_pivot, arrow)
    n_outputs = len(gram) // len(penalty)
    if penalty.ndim == 2:
        matrix = gram + (
            np.kron(penalty, np.eye(n_outputs)) if n_outputs > 1 else penalty
        )
    else:
        matrix = gram.copy()
        matrix.ravel()[:: len(gram) + 1] += penalty.repeat(n_outputs)
    free = None if active is None or active.all() else active.ravel()
    if free is None or free.any():
        block = matrix if free is None else matrix[free][:, free]
        factor, failed = lapack.dpotrf(block.T)
        pivot = 0 if failed else (factor.diagonal() ** 2 / block.diagonal()).min()
        if pivot > _DOUBLE_PIVOT:
            return FactorizedHessian(gram, factor, free, pivot)
    usable = matrix.diagonal() > 0
    return _factorize_independent(
        gram, matrix, usable if free is None else usable & free
    )


def _factorize_independent(
    gram: FloatArray, matrix: FloatArray, free: BoolArray
) -> FactorizedHessian:
    """Factorize on a linearly independent subset of `free`, found by pivoting."""
    if not free.any():
        return FactorizedHessian(gram, np.empty((0, 0)), free, 1.0)
    scale = np.sqrt(matrix.diagonal()[free])
    unit = matrix[np.ix_(free, free)] / np.outer(scale, scale)
    pivoted, order, rank, _ = lapack.dpstrf(unit, tol=_DOUBLE_PIVOT)
    kept = order[:rank] - 1
    pivot = pivoted[rank - 1, rank - 1] ** 2 if rank == len(unit) else 0.0
    # Back in the coefficients' own order, a QR step makes the factor triangular again.
    columns = (np.triu(pivoted[:rank, :rank]) * scale[kept])[:, np.argsort(kept)]
    independent = np.isin(np.arange(len(free)), np.flatnonzero(free)[kept])
    return FactorizedHessian(gram, qr(columns, mode="r")[0], independent, pivot)


@dataclass(frozen=True)
class ImplicitHessian:
    """A Hessian too large to store, inverted by conjugate gradients."""

    design: Design
    curvature: Curvature
    penalty: FloatArray

    def _apply_gram(self, direction: FloatArray) -> FloatArray:
        design, curvature = self.design, self.curvature
        if not isinstance(curvature, SoftmaxCurvature):
            return design.adjoint(curvature * design.predict(direction))
        logits = design.predict(direction @ curvature.contrasts)
        return design.adjoint(curvature.bend_logits(logits)) @ curvature.contrasts.T

    @cached_property
    def _diagonal(self) -> FloatArray:
        mean = self.curvature
        if isinstance(mean, SoftmaxCurvature):
            mean = mean.trace() / len(mean.contrasts)
        own = self.penalty if self.penalty.ndim == 1 else self.penalty.diagonal()
        diagonal = self.design.gram_diagonal(mean) + own
        return np.where(diagonal > 0, diagonal, 1.0)

    def solve(self, gradient: FloatArray) -> FloatArray:
        """Return ``H⁻¹ gradient``, closely enough for a Newton step."""

        def apply(flat: FloatArray) -> FloatArray:
            direction = flat.reshape(gradient.shape)
            pull = apply_penalty(self.penalty, direction)
            return (self._apply_gram(direction) + pull).ravel()

        shape = (gradient.size, gradient.size)
        diagonal = self._diagonal.repeat(gradient.size // len(gradient))
        step, _ = cg(
            LinearOperator(shape, apply, dtype=float),
            gradient.ravel(),
            rtol=1e-2,
            maxiter=500,
            M=LinearOperator(shape, lambda flat: flat / diagonal, dtype=float),
        )
        return step.reshape(gradient.shape)

    @property
    def edf(self) -> float:
        """Hutchinson's estimate of the trace of ``H⁻¹ gram``, from one fixed probe."""
        shape = (self.design.shape[1], *_output_shape(self.curvature))
        signs = np.random.default_rng(0).choice([-1.0, 1.0], shape)
        probe = (signs.T / np.sqrt(self._diagonal)).T
        solved = self.solve(self._apply_gram(probe))
        return float(np.vdot((probe.T * self._diagonal).T, solved))


Hessian = FactorizedHessian | ImplicitHessian


def build_hessian(
    design: Design,
    curvature: Curvature,
    penalty: FloatArray,
    active: BoolArray | None = None,
) -> Hessian:
    """Return the Hessian for rows with this weighted curvature."""
    n_outputs = prod(_output_shape(curvature))
    if (design.shape[1] - design.n_levels) * n_outputs > max_coefficients(n_outputs):
        return ImplicitHessian(design, curvature, penalty)
    if design.is_rounded:
        with np.errstate(over="ignore", invalid="ignore"):
            hessian = factorize(_gram(design, curvature), penalty, active)
        if hessian.smallest_pivot > _SINGLE_PIVOT and np.isfinite(hessian.gram).all():
            return hessian
        design.stop_rounding()
    return factorize(_gram(design, curvature), penalty, active)


def _output_shape(curvature: Curvature) -> tuple[int, ...]:
    if isinstance(curvature, SoftmaxCurvature):
        return (len(curvature.contrasts),)
    return ()


def weighted_gram(design: Design, curvature: Curvature, weight: FloatArray) -> Matrix:
    """Return ``Σ weightᵢ Cᵢ ⊗ xᵢxᵢ′``; an array (n, K) stands for ``Cᵢ = cᵢcᵢ′``."""
    if isinstance(curvature, SoftmaxCurvature):
        return _gram(design, curvature.weighted(weight))
    if curvature.ndim == 1:
        return design.gram(weight * curvature)
    size, (j, k) = curvature.shape[1], np.triu_indices(curvature.shape[1])
    gram = np.empty((design.shape[1], size) * 2)
    grams = design.grams(weight[:, None] * curvature[:, j] * curvature[:, k])
    gram[:, j, :, k] = gram[:, k, :, j] = grams
    return gram.reshape(design.shape[1] * size, -1)


def _gram(design: Design, curvature: Curvature) -> Matrix:
    if not isinstance(curvature, SoftmaxCurvature):
        return design.gram(curvature)
    (n_outputs, n_classes), n_columns = curvature.contrasts.shape, design.shape[1]
    j, k = np.nonzero(np.tri(n_classes, k=-1, dtype=bool))
    sums = _pair_grams(design, curvature, j, k)
    position = np.zeros((n_classes, n_classes), dtype=int)
    position[j, k] = position[k, j] = np.arange(len(j))
    gram = np.empty((n_columns, n_outputs, n_columns, n_outputs))
    for some in blocks(n_columns, n_classes**2 * n_columns // 2):
        part = curvature.from_pairs(sums[:, some].take(position, axis=0))
        part = part.reshape(n_outputs, n_outputs, -1, n_columns)
        gram[some] = part.transpose(2, 0, 3, 1)
    return gram.reshape(n_columns * n_outputs, -1)


def _pair_grams(
    design: Design, curvature: SoftmaxCurvature, j: IntArray, k: IntArray
) -> FloatArray:
    """Return ``Σ wᵢ pᵢⱼ pᵢₖ xᵢxᵢ′`` for m pairs of classes, shape (m, p, p)."""
    probability = curvature.probability.T
    if design.is_rounded:
        # Products below the range of single precision are very slow.
        probability = np.maximum(probability, 1e-15)
    weighted, parts = probability * curvature.weight, []
    for some in blocks(len(j), design.shape[0] // 2, len(probability)):
        weights = weighted[j[some]]
        weights *= probability[k[some]]
        parts.append(design.grams(weights.T))
    return np.concatenate(parts) if len(parts) > 1 else parts[0]
