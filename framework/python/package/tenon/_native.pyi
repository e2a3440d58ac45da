from collections.abc import Sequence
from os import PathLike
from typing import TypeAlias, final

_Module: TypeAlias = tuple[str, bytes]
Request: TypeAlias = tuple[_Module, list[_Module], list[tuple[str, str]]]

VERSION: str

@final
class Code:
    def address(self, name: str) -> int: ...

@final
class Compiler:
    def __init__(self, plugins: Sequence[str | PathLike[str]]) -> None: ...
    def triples(self) -> list[str]: ...
    def compile(self, request: Request) -> tuple[bytes, list[str]]: ...
    def jit(self, request: Request, symbols: dict[str, int], modules: list[Code]) -> tuple[Code, list[str]]: ...
