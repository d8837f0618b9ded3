"""Names for the arrays that pass between layers."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Obs: TypeAlias = dict[str, Array]
"""Named observation arrays that share a first axis: environments, or time."""
