"""What the criteria need of a model that was fitted to a contingency table."""

from abc import ABC, abstractmethod

from skwic._typing import FloatArray, IntArray


class Table(ABC):
    """A multinomial model with q parameters θ, fitted to K cells.

    Attributes
    ----------
    counts, probabilities : ndarray of shape (K,)
        The observed counts and the fitted π, with the cells that X did not list.
    cell_of_row : ndarray of shape (n_samples,)
        The cell that each row of X names.
    is_canonical : bool
        Whether log π is linear in θ and the fit is by maximum likelihood.
    """

    counts: FloatArray
    probabilities: FloatArray
    cell_of_row: IntArray
    is_canonical: bool = False

    @abstractmethod
    def jacobian(self) -> FloatArray:
        """Return ∂ log π / ∂θ up to a constant in each column, shape (K, q)."""

    @abstractmethod
    def refit(self, counts: FloatArray) -> FloatArray | None:
        """Return the same model's π for other counts; None if it does not converge."""
