"""Audio as Python programs hold it."""

from __future__ import annotations

import io
import os
from typing import TYPE_CHECKING, Any, Protocol

from . import _native
from ._errors import InputError
from ._settings import Encoding, FilePath

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_CHANNELS = 64


class FileObject(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Samples(Protocol):
    """A NumPy array, or anything that NumPy can read as one, such as a PyTorch tensor."""

    def __array__(self) -> Any: ...


Bytes = bytes | bytearray | memoryview
Audio = FilePath | Bytes | FileObject | Samples


def recording(
    audio: Audio, sample_rate: int, encoding: Encoding | None, *, may_be_reused: bool = False
) -> _native.Audio:
    """An array is read where it lies, unless it `may_be_reused` before its result has come."""
    raw = None if encoding is None else (encoding, sample_rate, 1)
    if isinstance(audio, str | os.PathLike):
        return _native.Audio(os.path.expanduser(os.fsdecode(audio)), "", raw)
    if (data := bytes_of(audio, is_encoded=encoding is not None)) is not None:
        return _native.Audio(data, "the bytes", raw)
    if isinstance(audio, io.TextIOBase):
        raise InputError('the file is open as text; open it with "rb"')
    if hasattr(audio, "read"):
        name = getattr(audio, "name", None)
        return _native.Audio(audio, name if isinstance(name, str) else "the file object", raw)
    frames = _frames(audio)
    if frames.dtype.kind == "i" and frames.dtype.itemsize > 2 and _fits_16_bits(frames):
        frames = frames.astype("<i2")
    frames, name = (frames, "s16le") if frames.dtype == "<i2" else (_scaled(frames), "f32le")
    frames = frames.astype(frames.dtype, order="C", copy=may_be_reused)
    return _native.Audio(frames, "the array", (name, sample_rate, frames.shape[1]))


def is_read_in_place(audio: object) -> bool:
    """Whether `recording` is sure to make no copy of it."""
    if isinstance(audio, str | os.PathLike | bytes):
        return True
    layout = getattr(audio, "__array_interface__", None)
    return (
        layout is not None
        and layout["typestr"] in ("<f4", "<i2")
        and layout.get("strides") is None
        and len(layout["shape"]) == 1
    )


def bytes_of(audio: object, *, is_encoded: bool) -> bytes | None:
    """A view of wider values holds samples. So does an array, unless it has encoded bytes."""
    if isinstance(audio, memoryview):
        return bytes(audio) if audio.itemsize == 1 else None
    if isinstance(audio, bytes | bytearray):
        return bytes(audio)
    if is_encoded and hasattr(audio, "__array__") and (array := as_array(audio)).dtype == "u1":
        return array.tobytes()
    return None


def mono_packet(samples: object) -> bytes:
    """Returns the samples as f32le. No packet's scale may depend on how loud it happens to be."""
    frames = _frames(samples)
    if frames.dtype.kind == "i" and frames.dtype.itemsize == 8:
        raise InputError("a packet of int64 has no usual scale; give int16, int32 or floats")
    mono: NDArray[Any] = _scaled(frames).mean(axis=1)
    return mono.tobytes()


def as_array(values: Any) -> NDArray[Any]:
    # NumPy is imported late, since that would double the time that the command takes to start.
    import numpy

    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    try:
        return numpy.asarray(values)
    except ValueError as error:
        raise InputError(f"it is not an array ({error})") from None


def _frames(samples: object) -> NDArray[Any]:
    """Returns `[frames, channels]`. Libraries differ in the order, so channels are the fewer."""
    array = as_array(samples)
    if array.dtype.kind not in "iuf" or array.ndim == 0:
        found = f"an array of {array.dtype}" if array.ndim else type(samples).__name__
        raise InputError(f"audio must be a path, bytes, a file object or numbers, and not {found}")
    if array.ndim == 1 or array.size == 0:
        return array.reshape(-1, 1)
    if array.ndim > 2 or min(array.shape) > MAX_CHANNELS:
        raise InputError(
            f"the array's shape is {array.shape}; give [samples], or two dimensions of which "
            f"one has up to {MAX_CHANNELS} channels"
        )
    return array.T if array.shape[0] < array.shape[1] else array


def _fits_16_bits(frames: NDArray[Any]) -> bool:
    """Such integers hold 16-bit audio, since 32-bit audio as faint as that could not be heard."""
    return bool(frames.min(initial=0) >= -(1 << 15) and frames.max(initial=0) < 1 << 15)


def _scaled(frames: NDArray[Any]) -> NDArray[Any]:
    floats: NDArray[Any] = frames.astype("<f4", copy=False)
    if frames.dtype.kind == "f":
        return floats
    half = 2.0 ** min(8 * frames.dtype.itemsize - 1, 31)
    scaled: NDArray[Any] = (floats - half if frames.dtype.kind == "u" else floats) / half
    return scaled
