"""Reading what the user's functions return."""

import math
from numbers import Real
from typing import Any

import numpy as np

from skerry.errors import InputError


def as_numbers(values: Any) -> np.ndarray:
    """What a function returned. A masked value is NaN, not the number that lies under the mask."""
    array = np.asarray(values)
    if array is not values and isinstance(values, np.ndarray) and hasattr(values, "mask"):
        return np.where(values.mask, math.nan, array)
    return array


def as_cost(value: Any) -> float:
    if isinstance(value, Real):
        return float(value)
    array = as_numbers(value)
    if array.size != 1 or array.dtype.kind not in "fiub":
        raise InputError(f"the objective must return one real number, not {value!r}")
    return float(array.item())
