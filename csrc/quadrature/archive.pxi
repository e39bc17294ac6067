# A Posterior as bytes, for pickles. One list of its fields serves both to save and to load.

from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from .frame cimport Axis, Focus
from .lattice cimport index_nodes

ctypedef fused Item:
    double
    int64_t
    Focus
    Peak


cdef struct Archive:
    vector[char] content
    size_t place
    bint loading


cdef int transfer(Archive* archive, void* field, size_t size) except -1:
    if not archive.loading:
        archive.content.insert(archive.content.end(), <char*>field, <char*>field + size)
    elif archive.place + size > archive.content.size():
        raise ValueError("this fit was pickled by another version of posterity")
    else:
        memcpy(field, archive.content.data() + archive.place, size)
    archive.place += size
    return 0


cdef int transfer_vector(Archive* archive, vector[Item]* items) except -1:
    cdef size_t count = items.size()
    transfer(archive, &count, sizeof(count))
    items.resize(count)
    return transfer(archive, items.data(), count * sizeof(Item))


cdef int transfer_posterior(Archive* archive, Posterior* own) except -1:
    cdef Grid* grid = &own.grid
    cdef Axis* axis
    cdef int i
    transfer(archive, &own.rtol, sizeof(double))
    transfer(archive, &own.rounding, sizeof(double))
    transfer(archive, &own.deep, sizeof(own.deep))
    transfer(archive, &own.landscape.dimension, sizeof(int))
    transfer(archive, &own.landscape.funnel, sizeof(Focus))
    transfer_vector(archive, &own.landscape.modes)
    transfer(archive, &grid.error, sizeof(double))
    transfer(archive, grid.frame.origin, sizeof(grid.frame.origin))
    transfer(archive, &grid.frame.upright, sizeof(grid.frame.upright))
    grid.frame.axes.resize(own.landscape.dimension)
    for i in range(own.landscape.dimension):
        axis = &grid.frame.axes[i]
        transfer_vector(archive, &axis.foci)
        transfer(archive, &axis.span, sizeof(double))
        transfer(archive, &axis.step, sizeof(double))
        transfer(archive, axis.direction, sizeof(axis.direction))
        transfer(archive, &axis.parameter, sizeof(int))
        transfer(archive, &axis.first, sizeof(int64_t))
        transfer_vector(archive, &axis.positions)
        transfer_vector(archive, &axis.log_gaps)
    transfer_vector[int64_t](archive, &grid.lattice.keys)
    transfer_vector(archive, &grid.lattice.logs)
    return transfer_vector(archive, &grid.lattice.log_errors)


cdef bytes saved(Posterior* posterior):
    cdef Archive archive
    archive.place, archive.loading = 0, False
    transfer_posterior(&archive, posterior)
    return archive.content.data()[:archive.place]


cdef int load_into(Posterior* posterior, bytes state) except -1:
    cdef Archive archive
    archive.place, archive.loading = 0, True
    archive.content.assign(<char*>state, <char*>state + len(state))
    transfer_posterior(&archive, posterior)
    posterior.grid.most_nodes = MAX_NODES
    posterior.grid.lattice.dimension = posterior.landscape.dimension
    return index_nodes(&posterior.grid.lattice)
