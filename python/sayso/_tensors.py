"""Other libraries' tensors, on their way in and out through DLPack."""

import functools
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from . import _cuda, _native
from ._errors import InputError

# These are DLPack's numbers. PyTorch's pinned memory has a kind of its own, but is the CPU's.
CUDA, PINNED = 2, 3
DEFAULT_STREAM = 1


@dataclass
class Place:
    """The library, the device and the CUDA stream of one operation."""

    library: Any
    ops: _native.Ops
    stream: int | None

    def lend(self, tensor: Any) -> object:
        """Returns a capsule that shares the tensor's memory."""
        tensor = tensor.detach() if hasattr(tensor, "detach") else tensor
        # PyTorch's own stream needs no ordering, and its bare capsules are much faster.
        if self._is_torch and isinstance(tensor, self.library.Tensor):
            return self.library.utils.dlpack.to_dlpack(tensor)
        try:
            return tensor.__dlpack__(stream=self.stream, max_version=(1, 0))
        except TypeError:
            # The library is older than version 1.0 of DLPack.
            return tensor.__dlpack__(stream=self.stream)

    def adopt(self, result: _native.Tensor) -> Any:
        if self._is_torch:
            return self.library.from_dlpack(result.__dlpack__(stream=self.stream))
        return self.library.from_dlpack(result)

    def upload(self, values: list[float], shape: list[int]) -> Any:
        return self.adopt(self.ops.upload(values, shape))

    @property
    def _is_torch(self) -> bool:
        return bool(self.library.__name__ == "torch")


@contextmanager
def place_of(tensor: Any) -> Iterator[Place]:
    library = _library_of(tensor)
    kind, number = tensor.__dlpack_device__()
    if kind != CUDA:
        yield Place(library, _ops(1 if kind == PINNED else int(kind), 0), None)
        return
    with ExitStack() as stack:
        stream, handle = None, 0
        if library.__name__ == "torch":
            stack.enter_context(library.cuda.device(number))
            stream = library.cuda.current_stream()
            handle = stream.cuda_stream
        elif library.__name__ == "cupy":
            stack.enter_context(library.cuda.Device(number))
            stream = library.cuda.get_current_stream()
            handle = stream.ptr
        handle = handle or DEFAULT_STREAM
        yield Place(library, _ops(CUDA, number).on_stream(handle, stream), handle)


@functools.cache
def _ops(kind: int, number: int) -> _native.Ops:
    if kind == CUDA:
        _cuda.load_libraries()
    return _native.Ops((kind, number))


def _library_of(tensor: Any) -> Any:
    if hasattr(tensor, "__array_namespace__"):
        return tensor.__array_namespace__()
    for kind in type(tensor).__mro__:
        library = sys.modules.get(kind.__module__.partition(".")[0])
        if hasattr(library, "from_dlpack") and hasattr(tensor, "__dlpack__"):
            return library
    raise InputError(f"a {type(tensor).__name__} is no tensor; give one of NumPy or PyTorch")
