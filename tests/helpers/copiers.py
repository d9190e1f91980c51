"""Every way in which a program copies an object, or sends it to a worker."""

import copy
import pickle

import cloudpickle
import pytest


def with_buffers(thing, lend):
    """Pickle's protocol 5, as Ray and Dask use it: arrays come back over the buffers given."""
    buffers = []
    data = pickle.dumps(thing, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[lend(each) for each in buffers])


COPIERS = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda thing: pickle.loads(pickle.dumps(thing)),
    "cloudpickle": lambda thing: pickle.loads(cloudpickle.dumps(thing)),
    "shared": lambda thing: with_buffers(thing, lambda buffer: buffer),
    "read-only": lambda thing: with_buffers(thing, lambda buffer: bytes(buffer.raw())),
}
every_copier = pytest.mark.parametrize("copier", COPIERS.values(), ids=COPIERS)
