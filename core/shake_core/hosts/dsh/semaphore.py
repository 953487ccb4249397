"""DSH's lock on Windows: a named semaphore with a count of one, which lives while a process has it open."""

import ctypes
import hashlib
import ntpath
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes
from functools import cache
from pathlib import Path
from typing import Any

_SYNCHRONIZE = 0x00100000
_NOT_FOUND = 2
_TAKEN = 0


def name_for(lock_file: Path) -> str:
    """DSH goes by the path as it is spelled, and follows no link."""
    spelled = ntpath.abspath(lock_file).lower()
    return "Local\\dsh-session-lock-" + hashlib.sha256(spelled.encode("utf-8", "replace")).hexdigest()


@contextmanager
def semaphore(lock_file: Path) -> Iterator[bool]:
    """Try to take the lock, and tell whether that worked."""
    kernel = _kernel()
    if not (handle := kernel.CreateSemaphoreW(None, 1, 1, name_for(lock_file))):
        yield False  # Such as when a DSH with more rights has made it.
        return
    taken = kernel.WaitForSingleObject(handle, 0) == _TAKEN
    try:
        yield taken
    finally:
        if taken:
            kernel.ReleaseSemaphore(handle, 1, None)
        kernel.CloseHandle(handle)


def is_held(lock_file: Path) -> bool:
    """DSH closes the semaphore when it lets go, so there is no need to take it to find out."""
    kernel = _kernel()
    if handle := kernel.OpenSemaphoreW(_SYNCHRONIZE, False, name_for(lock_file)):
        kernel.CloseHandle(handle)
        return True
    return bool(ctypes.get_last_error() != _NOT_FOUND)  # type: ignore[attr-defined,unused-ignore]


@cache
def _kernel() -> Any:
    kernel = ctypes.WinDLL("kernel32", use_last_error=True)  # type: ignore[attr-defined,unused-ignore]
    handle, number, pointer, text = wintypes.HANDLE, wintypes.DWORD, wintypes.LPVOID, wintypes.LPCWSTR
    for name, result, *arguments in (
        ("CreateSemaphoreW", handle, pointer, wintypes.LONG, wintypes.LONG, text),
        ("OpenSemaphoreW", handle, number, wintypes.BOOL, text),
        ("WaitForSingleObject", number, handle, number),
        ("ReleaseSemaphore", wintypes.BOOL, handle, wintypes.LONG, pointer),
        ("CloseHandle", wintypes.BOOL, handle),
    ):
        function = getattr(kernel, name)
        function.restype, function.argtypes = result, arguments
    return kernel
