"""Names for array types. Comments give the shapes; time is always the first axis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]  # always float64; NumPy's stubs often lose the width
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
