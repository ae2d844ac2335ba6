"""Models of contingency tables, and the φ-divergence criteria."""
