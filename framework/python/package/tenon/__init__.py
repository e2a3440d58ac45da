"""Compiles LLVM IR to PTX, assembly, objects or code in this process."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from . import _native
from ._native import Code

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "Code", "CodeWarning", "Compiler", "Error", "InputError", "InternalError", "NoTargetError", "Options",
    "OptionsError", "Place", "PluginError", "RefusedError", "compile", "jit",
]
__version__ = _native.VERSION


class Options(TypedDict, total=False):
    """The keyword arguments of `compile` and `jit`. They are the fields of the Rust library's `Options`."""

    triple: str | None
    architecture: str | None
    cpu: str | None
    features: str
    abi: str | None
    optimization: Literal[0, 1, 2, 3]
    optimize: bool
    position_independent: bool
    function_sections: bool
    data_sections: bool
    verify_stages: bool
    file_type: Literal["assembly", "object"]
    code_model: Literal["tiny", "small", "kernel", "medium", "large"] | None
    contraction: Literal["off", "on", "fast"]
    frame_pointer: Literal["none", "non-leaf", "all"] | None
    jobs: int
    include_folders: Iterable[str | os.PathLike[str]]
    ignored_attributes: Iterable[str]
    target_options: Mapping[str, str | int | bool]


class Place(NamedTuple):
    """A place in a file: a line and a column in text, counted from 1, or an offset in bitcode."""

    file: str
    line: int | None
    column: int | None
    offset: int | None


class Error(Exception):
    """Why a module was not compiled: in which `function`, at what `place` of the IR, and from what `source_place`."""

    function: str | None = None
    place: Place | None = None
    source_place: Place | None = None


class PluginError(Error):
    """A plugin cannot be loaded, or is at fault."""


class NoTargetError(Error):
    """No target compiles for the triple."""


class OptionsError(Error):
    """An option is not accepted."""


class InputError(Error):
    """The input is not valid LLVM IR."""


class RefusedError(Error):
    """The input is valid, but cannot be compiled or linked."""


class InternalError(Error):
    """A bug of Tenon's."""


class CodeWarning(UserWarning):
    """A warning that the module asks for, such as that of a frame which is too large."""


_KINDS = {kind.__name__.removesuffix("Error"): kind for kind in Error.__subclasses__()}
_Fields = tuple[str, int | None, int | None, int | None]


def _error(kind: str, message: str, function: str | None, places: list[_Fields | None]) -> Error:
    """The native module calls this for the exception to raise."""
    error = _KINDS.get(kind, Error)(message)
    error.function = function
    error.place, error.source_place = (Place(*place) if place else None for place in places)
    return error


def _words(value: object) -> Iterator[str]:
    """The text of an option's value, or of each of its members."""
    if isinstance(value, bool):
        yield "true" if value else "false"
    elif isinstance(value, (str, int, os.PathLike)):
        yield str(value)
    elif isinstance(value, Mapping):
        yield from (f"{name}={word}" for name, member in value.items() for word in _words(member))
    elif isinstance(value, Iterable) and not isinstance(value, bytes):
        yield from (word for member in value for word in _words(member))
    elif value is not None:
        raise TypeError(f"an option cannot be {value!r}")


def _bytes(ir: str | bytes) -> bytes:
    return ir.encode() if isinstance(ir, str) else ir


def _request(ir: str | bytes, name: str, link: Mapping[str, str | bytes] | None, options: Options) -> _native.Request:
    libraries = [(own, _bytes(library)) for own, library in link.items()] if link else []
    return (name, _bytes(ir)), libraries, [(option, word) for option, value in options.items() for word in _words(value)]


def _warn(messages: list[str]) -> None:
    for message in messages:
        warnings.warn(message, CodeWarning, stacklevel=3)


class Compiler:
    """The targets of some plugins, and for other machines the shipped ones. Threads may share it."""

    def __init__(self, plugins: Iterable[str | os.PathLike[str]] = ()) -> None:
        self._native = _native.Compiler([plugins] if isinstance(plugins, (str, os.PathLike)) else list(plugins))

    @property
    def triples(self) -> list[str]:
        """The triples that it compiles for."""
        return self._native.triples()

    def compile(
        self,
        ir: str | bytes,
        *,
        name: str = "<module>",
        link: Mapping[str, str | bytes] | None = None,
        **options: Unpack[Options],
    ) -> bytes:
        """Compiles text or bitcode, with what it needs of the libraries in `link`. Messages call it `name`."""
        output, messages = self._native.compile(_request(ir, name, link, options))
        _warn(messages)
        return output

    def jit(
        self,
        ir: str | bytes,
        *,
        name: str = "<module>",
        link: Mapping[str, str | bytes] | None = None,
        symbols: Mapping[str, int] | None = None,
        modules: Iterable[Code] = (),
        **options: Unpack[Options],
    ) -> Code:
        """Compiles into this process. What is undefined is looked for in `symbols`, `modules` and then the process."""
        code, messages = self._native.jit(_request(ir, name, link, options), dict(symbols or ()), list(modules))
        _warn(messages)
        return code


_shipped = Compiler()
compile = _shipped.compile
jit = _shipped.jit
