"""Numbers as Java prints them: the shortest digits that identify the value at its precision."""

import math

import numpy as np


def java_double(value: float) -> str:
    return repr(value) if 1e-3 <= abs(value) < 1e7 else _unusual(value)


def java_float(value: float) -> str:
    single = np.float32(value)
    return np.format_float_positional(single, trim="0") if 1e-3 <= abs(single) < 1e7 else _unusual(single)


def _unusual(value: float | np.float32) -> str:
    if value == 0 or not math.isfinite(value):
        return str(float(value)).replace("nan", "NaN").replace("inf", "Infinity")
    return np.format_float_scientific(value, trim="0", exp_digits=1).replace("e+", "E").replace("e", "E")
