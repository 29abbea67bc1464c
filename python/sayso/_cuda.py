"""Finds the CUDA libraries that pip has installed, which are on no library path."""

import ctypes
import functools
import importlib.util
import logging
import sys
from pathlib import Path

# For each major version of CUDA, the folders under `nvidia` that hold NVRTC and cuBLASLt.
FOLDERS = {13: ("cu13", "cu13"), 12: ("cuda_nvrtc", "cublas")}


@functools.cache
def load_libraries() -> None:
    """Loads the newest that the driver can run. The engine then finds them by their names alone."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    for major in FOLDERS:
        libraries = [_find(pattern) for pattern in _patterns(major)]
        if major <= version.value // 1000 and all(libraries):
            try:
                for library in libraries:
                    ctypes.CDLL(str(library))
            except OSError as error:
                logging.getLogger("sayso").warning("a CUDA library cannot be loaded: %s", error)
            return


def _patterns(major: int) -> list[str]:
    """NVRTC loads its built-in functions by name too, so their library comes first."""
    nvrtc, cublas = FOLDERS[major]
    if sys.platform == "win32":
        return [
            f"{nvrtc}/bin/**/nvrtc-builtins64_{major}*.dll",
            f"{nvrtc}/bin/**/nvrtc64_{major}0_0.dll",
            f"{cublas}/bin/**/cublasLt64_{major}.dll",
        ]
    return [
        f"{nvrtc}/lib/libnvrtc-builtins.so.{major}*",
        f"{nvrtc}/lib/libnvrtc.so.{major}",
        f"{cublas}/lib/libcublasLt.so.{major}",
    ]


def _find(pattern: str) -> Path | None:
    package = importlib.util.find_spec("nvidia")
    roots = package.submodule_search_locations if package else None
    return next((path for root in roots or [] for path in Path(root).glob(pattern)), None)
