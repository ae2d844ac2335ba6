"""Cut long arrays into blocks."""

# Entries that a pass over the rows holds at a time: few enough to stay in the cache.
BLOCK_SIZE = 2**16


def slices(length: int, size: int) -> list[slice]:
    """Return slices of this size that cover a length."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def blocks(n_rows: int, width: int, least: int = 1) -> list[slice]:
    """Return slices of rows of this width, each a block or else `least` rows."""
    return slices(n_rows, max(least, BLOCK_SIZE // max(width, 1)))
