"""A small expression language with a JIT: `python formula.py 'sqrt(x * x + 9) / 2' 4` prints 2.5.

A formula has numbers, `x`, the four operators, brackets and calls of the C library's functions of one argument.
"""

import ctypes
import re
import struct
import sys

import tenon

OPERATORS = {"+": (1, "fadd"), "-": (1, "fsub"), "*": (2, "fmul"), "/": (2, "fdiv")}
FUNCTIONS = ("sqrt", "exp", "log", "sin", "cos", "tan", "fabs", "floor")
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


class Translator:
    """Parses by precedence climbing, and writes an instruction for each operator."""

    def __init__(self, text: str) -> None:
        self.tokens: list[str] = ["the end", *reversed(re.findall(rf"{NUMBER}|\w+|\S", text))]
        self.lines: list[str] = []

    def expect(self, token: str) -> None:
        if (found := self.tokens.pop()) != token:
            raise ValueError(f"expected {token}, not {found}")

    def emit(self, instruction: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def expression(self, weakest: int = 1) -> str:
        left = self.operand()
        while (operator := OPERATORS.get(self.tokens[-1])) and operator[0] >= weakest:
            self.tokens.pop()
            right = self.expression(operator[0] + 1)
            left = self.emit(f"{operator[1]} double {left}, {right}")
        return left

    def operand(self) -> str:
        token = self.tokens.pop()
        if token == "x":
            return "%x"
        if token == "-":
            return self.emit(f"fneg double {self.operand()}")
        if token in FUNCTIONS:
            return self.emit(f"call double @{token}(double {self.operand()})")
        if token == "(":
            inner = self.expression()
            self.expect(")")
            return inner
        if re.fullmatch(NUMBER, token):
            return "0x" + struct.pack(">d", float(token)).hex()
        raise ValueError(f"expected an operand, not {token}")

    def module(self) -> str:
        result = self.expression()
        self.expect("the end")
        declarations = [f"declare double @{name}(double)" for name in FUNCTIONS]
        return "\n".join([*declarations, "define double @formula(double %x) {", *self.lines, f"ret double {result}", "}"])


class Formula:
    """A compiled formula. It holds the code, since an address alone does not keep that alive."""

    def __init__(self, text: str) -> None:
        self.code = tenon.jit(Translator(text).module(), optimize=True)
        self.function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(self.code.address("formula"))

    def __call__(self, x: float) -> float:
        return float(self.function(x))


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: formula.py FORMULA X...")
    try:
        formula = Formula(sys.argv[1])
        print(*[formula(float(x)) for x in sys.argv[2:]])
    except ValueError as error:
        sys.exit(f"formula.py: {error}")
