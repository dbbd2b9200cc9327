"""Which arrays would cross between host and device, if the CPU were a GPU.

JAX's transfer guard logs what goes to the device. It does not see NumPy read a CPU array, which
happens through the buffer protocol. A GPU's arrays have no buffer, so the type's is hidden here,
and NumPy then has to ask for a copy.
"""

import ctypes
from contextlib import contextmanager
from dataclasses import dataclass, field

import jax
import pytest

ARRAY = type(jax.device_put(0))
_BUFFER_SLOT = 20  # the place of tp_as_buffer in CPython's PyTypeObject
_GET_BUFFER = 1  # Py_bf_getbuffer


@dataclass
class Transfers:
    n_sent: int = 0  # the log does not give their sizes
    fetched: list = field(default_factory=list)  # the size of each


@contextmanager
def recorded(capfd):
    found, copy = Transfers(), ARRAY._value.fget
    slot = (ctypes.c_void_p * (_BUFFER_SLOT + 1)).from_address(id(ARRAY))
    get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
    expected = get_slot(("PyType_GetSlot", ctypes.pythonapi))(ARRAY, _GET_BUFFER)
    buffer = slot[_BUFFER_SLOT]
    assert ctypes.c_void_p.from_address(buffer).value == expected

    def fetch(array):
        found.fetched.append(array.size)
        return copy(array)

    capfd.readouterr()
    with pytest.MonkeyPatch.context() as patch, jax.transfer_guard_host_to_device("log_explicit"):
        patch.setattr(ARRAY, "_value", property(fetch))
        slot[_BUFFER_SLOT] = None
        try:
            yield found
        finally:
            slot[_BUFFER_SLOT] = buffer
    found.n_sent = capfd.readouterr().err.count("host-to-device transfer")
