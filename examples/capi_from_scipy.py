"""A compiled function of posterity as a scipy.LowLevelCallable, integrated without Python."""

import numpy as np
from scipy import LowLevelCallable, integrate

from posterity import capi

lgamma = LowLevelCallable.from_cython(capi, "lgamma")
integral, error = integrate.quad(lgamma, 0, 1)
print(f"lgamma from 0 to 1: {integral:.12f} ± {error:.0e}")
print(f"Raabe's formula:    {np.log(2 * np.pi) / 2:.12f}")
