"""Reads the text of a formula into a program. Nothing in it is ever run as Python."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

from workup.catalogue.fields import spelling
from workup.catalogue.formula import Program

MAX_CHARACTERS = 2000
# The limit on a formula's numbers, names and operations, including those of the derived findings
# that it uses.
MAX_PARTS = 500
_MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?)
      | (?P<word>[^\W\d]\w*)(?P<call>(?=\s*\())?
      | `(?P<name>[^`]+)`
      | (?P<choice>"[^"]*"|'[^']*')
      | (?P<sign>\*\*|[<>=!]=|[-+*/<>(),])
      | (?P<other>\S)
    )""",
    re.VERBOSE,
)
_KEYWORDS = ("if", "else", "and", "or", "not")
# The fewest and the most arguments.
_FUNCTIONS = {
    "abs": (1, 1),
    "min": (2, MAX_PARTS),
    "max": (2, MAX_PARTS),
    "sqrt": (1, 1),
    "log": (1, 2),
    "round": (1, 2),
}
_SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.USub: "negate",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
}
_INSTEAD = {
    "^": "Write a power as **",
    "=": "Write == to compare",
    "×": "Write *",
    "÷": "Write /",
    **dict.fromkeys("−–", "Write a plain -"),
    **dict.fromkeys("“”‘’", "Write plain quotes"),
    "≤": "Write <=",
    "≥": "Write >=",
}
_MALFORMED = (
    "it is not a complete formula. Check its brackets and signs, write numbers as 1500.5, "
    "and put a name that holds a space or a sign in `backticks`"
)


@dataclass(frozen=True)
class Operand:
    """What a name in a formula stands for."""

    program: Program
    level_of: Callable[[str], int] | None = None  # only for a category


class ParsedFormula:
    """Parses a formula. Raises `ValueError`, saying what to write instead."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise ValueError(
                f"it has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}"
            )
        self.names: list[str] = []
        source = " ".join(map(self._as_python, _TOKEN.finditer(text.strip())))
        try:
            self._tree = ast.parse(source, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise ValueError(_MALFORMED) from None
        if not self.names:
            raise ValueError("it reads no finding")
        if re.search(r"\d,\d", text) and any(map(_has_two_numbers, ast.walk(self._tree))):
            raise ValueError("a number seems to hold a comma. Write it as 10.5 or 1500")

    def compiled(self, look_up: Callable[[str], Operand]) -> Program:
        operands = {f"_{place}": look_up(name) for place, name in enumerate(self.names)}
        return _Compiler(operands, self.names).program(self._tree, depth=0)

    def _as_python(self, token: re.Match[str]) -> str:
        """Names become _0, _1 and so on, so that Python's rules for names do not apply."""
        if other := token["other"]:
            hint = _INSTEAD.get(other, "A name that holds it goes in `backticks`")
            raise ValueError(f"a formula cannot hold {other!r}. {hint}")
        if token["number"]:
            return repr(float(token["number"]))
        if token["choice"]:
            return repr(token["choice"][1:-1])
        if token["sign"] or token["word"] in _KEYWORDS:
            return token["sign"] or token["word"]
        if token["call"] is not None:
            if token["word"] not in _FUNCTIONS:
                known = ", ".join(_FUNCTIONS)
                raise ValueError(f"there is no function '{token['word']}'. Use one of: {known}")
            return token["word"]
        self.names.append(token["name"] or token["word"])
        return f"_{len(self.names) - 1}"


@dataclass(frozen=True)
class _Compiler:
    operands: dict[str, Operand]
    names: list[str]

    def program(self, node: ast.expr, depth: int) -> Program:
        if depth > _MAX_DEPTH:
            raise ValueError(f"it is more than {_MAX_DEPTH} operations deep")

        def call(operation: str, *arguments: ast.expr) -> Program:
            return _joined(operation, [self.program(each, depth + 1) for each in arguments])

        match node:
            case ast.Constant(value=float(number)) if number < float("inf"):
                return (("number", number),)
            case ast.Constant(value=str(choice)):
                raise ValueError(f'"{choice}" must be compared with a category, by == or !=')
            case ast.Name(id=name) if name in self.operands:
                if self.operands[name].level_of is not None:
                    raise ValueError(
                        f"'{self.names[int(name[1:])]}' is a category, so compare it with one of "
                        'its choices in quotes, as in sex == "female"'
                    )
                return self.operands[name].program
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return self.program(operand, depth + 1)
            case ast.UnaryOp(op=sign, operand=operand):
                return call(_SIGNS[type(sign)], operand)
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SIGNS:
                return call(_SIGNS[type(sign)], left, right)
            case ast.BoolOp(op=sign, values=parts):
                return _chained(_SIGNS[type(sign)], [self.program(x, depth + 1) for x in parts])
            case ast.IfExp(test=condition, body=then, orelse=otherwise):
                return call("if", condition, then, otherwise)
            case ast.Compare(left=left, ops=signs, comparators=others):
                pairs = zip(signs, pairwise([left, *others]), strict=True)
                links = [self._comparison(_SIGNS[type(s)], *pair, depth) for s, pair in pairs]
                return _chained("and", links)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if (
                name in _FUNCTIONS
            ):
                _check_arguments(name, arguments)
                return call(name, *arguments)
        raise ValueError(_MALFORMED)

    def _comparison(self, sign: str, left: ast.expr, right: ast.expr, depth: int) -> Program:
        for name, choice in ((left, right), (right, left)):
            operand = self.operands.get(name.id) if isinstance(name, ast.Name) else None
            is_choice = sign in ("==", "!=") and isinstance(choice, ast.Constant)
            if operand and operand.level_of and is_choice:
                level = operand.level_of(spelling(ast.literal_eval(choice)))
                return _joined(sign, [operand.program, (("number", float(level)),)])
        return _joined(sign, [self.program(side, depth + 1) for side in (left, right)])


def _has_two_numbers(node: ast.AST) -> bool:
    """Detect a decimal comma, as in max(a, 0,7), which parses but is not what was meant."""
    is_extreme = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("min", "max")
    return (
        is_extreme
        and sum(isinstance(each, ast.Constant) for each in ast.iter_child_nodes(node)) > 1
    )


def _check_arguments(function: str, arguments: list[ast.expr]) -> None:
    fewest, most = _FUNCTIONS[function]
    if not fewest <= len(arguments) <= most:
        count = {1: "one value", 2: "one or two values"}.get(most, "two or more values")
        raise ValueError(f"{function} takes {count}")
    if function == "round" and len(arguments) == 2:
        places = arguments[1]
        if not (isinstance(places, ast.Constant) and places.value in range(10)):
            raise ValueError("round takes its decimals as a plain number from 0 to 9")


def _joined(operation: str, operands: list[Program]) -> Program:
    if sum(map(len, operands)) >= MAX_PARTS:
        raise ValueError(
            f"it has more than {MAX_PARTS} numbers, names and operations, counting those of the "
            "derived findings that it uses"
        )
    return (*(step for operand in operands for step in operand), (operation, len(operands)))


def _chained(operation: str, operands: list[Program]) -> Program:
    return reduce(lambda left, right: _joined(operation, [left, right]), operands)
