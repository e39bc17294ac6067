"""Calls the compiled interface through ctypes, with the signatures that it exports."""

import ctypes
import re

import numpy as np

from posterity import capi

SCALARS = {
    "void": None,
    "int": ctypes.c_int,
    "double": ctypes.c_double,
    "uint64_t": ctypes.c_uint64,
    "Py_ssize_t": ctypes.c_ssize_t,
}
_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def c_function(name):
    capsule = capi.__pyx_capi__[name]
    signature = _name(capsule)
    types = [
        ctypes.c_void_p if "*" in spelling else SCALARS[spelling.strip()]
        for spelling in re.split("[(,]", signature.decode().rstrip(")"))
    ]
    return ctypes.CFUNCTYPE(*types)(_pointer(capsule, signature))


def compiled(name):
    """The C function, which takes NumPy arrays for its pointers."""
    function = c_function(name)
    return lambda *arguments: function(
        *(each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments)
    )
