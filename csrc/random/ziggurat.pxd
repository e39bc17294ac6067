from ..simd.lanes cimport Slot
from .chunks cimport Parameter
from .stream cimport Stream


# Each writes `count` <= CHUNK draws and their padding.
cdef void draw_normals(
    Stream* stream, Slot* out, int count, Parameter mean, Parameter sd
) noexcept nogil
cdef void draw_exponentials(Stream* stream, Slot* out, int count, Parameter scale) noexcept nogil
