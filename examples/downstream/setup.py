from Cython.Build import cythonize
from setuptools import setup

# Cython finds posterity/capi.pxd on sys.path. No include directory or library is needed.
setup(ext_modules=cythonize("src/reliability/kernels.pyx"))
