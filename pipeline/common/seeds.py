"""Episode seeds, from ranges that never overlap: evaluation sees no start that was learned from."""

from enum import IntEnum

MAX_SEED = 2**32 - 1
_RANGE_SIZE = 2**28


class Purpose(IntEnum):
    RECORD = 0
    TRAIN = 1
    EVALUATE = 2


def episode_seeds(purpose: Purpose, seed: int) -> range:
    """More seeds than any run needs, which no other purpose or run seed shares."""
    first = (seed * len(Purpose) + purpose) * _RANGE_SIZE
    return range(first, first + _RANGE_SIZE)
