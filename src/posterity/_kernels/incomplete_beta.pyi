import numpy as np

fraction: np.ufunc  # (x, 1 - x, a, b, rtol)
