"""Reading and writing the text of formulas.

A formula is read into postfix steps with no recursion, and a run of one connective is one step.
"""

import re
from itertools import islice
from typing import NamedTuple, NoReturn

from procnet.errors import InputError

DEEPEST = 200
"""How deep parentheses may nest."""

_BINDING = {"(": 0, "<->": 1, "->": 2, "|": 3, "&": 4, "!": 5}
_WORD = re.compile(r"(?:[\w.+]|-(?!>))+")
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_TOKEN = re.compile(rf"{_WORD.pattern}+|<->|->|!=|{_QUOTED}|\S", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[\\\"'])")
_CONSTANTS = {"true": "&", "false": "|"}
_SHOWN = 36


class Atom(NamedTuple):
    """`name = other`, `name = @other` or `name in {others}`, by its relation: =, @ or in."""

    name: str
    relation: str
    others: tuple[str, ...]
    token: int


class Connective(NamedTuple):
    """Joins the last `arity` results. With none, & is true and | is false."""

    symbol: str
    arity: int


NOT = Connective("!", 1)
_OUTERMOST = Connective("(", 0)


def parse(text: str) -> tuple[Atom | Connective, ...]:
    """The formula in postfix order."""
    return _Parser(text).read()


def quote(name: str) -> str:
    """A name as it is written in a formula: on one line, and in quotes if it needs them."""
    if _WORD.fullmatch(name) and name not in ("in", *_CONSTANTS):
        return name
    return '"' + "".join(map(_escaped, name)) + '"'


def pointed(text: str, token: int, problem: str) -> InputError:
    """An error that shows where in the text a token stands."""
    match = next(islice(_TOKEN.finditer(text), token, None), None)
    at = match.start() if match else len(text.rstrip())
    start = text.rfind("\n", 0, at) + 1
    line = text.count("\n", 0, at) + 1
    where = f"line {line}, column" if "\n" in text.rstrip() else "column"
    before = text[max(start, at - _SHOWN) : at]
    excerpt = before + text[at : at + _SHOWN].partition("\n")[0]
    shown = "".join(letter if letter.isprintable() else " " for letter in excerpt)
    return InputError(
        f"{where} {at - start + 1} of the formula: {problem}\n  {shown}\n  {' ' * len(before)}^"
    )


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [*_TOKEN.findall(text), "", ""]
        self.at = 0
        self.depth = 0
        self.waiting = [_OUTERMOST]
        self.steps: list[Atom | Connective] = []

    def read(self) -> tuple[Atom | Connective, ...]:
        while True:
            self.open()
            self.operand()
            while self.depth and self.take(")"):
                self.finish(above="(")
                self.waiting.pop()
                self.depth -= 1
            symbol = self.tokens[self.at]
            if symbol not in ("&", "|", "->", "<->"):
                break
            self.at += 1
            self.finish(above=symbol)
            so_far = self.waiting.pop().arity if self.waiting[-1].symbol == symbol else 1
            self.waiting.append(Connective(symbol, so_far + 1))
        if symbol or self.depth:
            self.expected(f"&, |, -> or {')' if self.depth else 'the end'}")
        self.finish(above="(")
        return tuple(self.steps)

    def open(self) -> None:
        """Read the negations and parentheses before an operand."""
        while (token := self.tokens[self.at]) in ("!", "("):
            self.depth += token == "("
            if self.depth > DEEPEST:
                raise pointed(self.text, self.at, f"parentheses may nest only {DEEPEST} deep")
            self.at += 1
            if token == self.waiting[-1].symbol == "!":
                self.waiting.pop()
            else:
                self.waiting.append(Connective(token, 1))

    def finish(self, above: str) -> None:
        """Make steps of the waiting connectives that bind more tightly than this one."""
        while _BINDING[self.waiting[-1].symbol] > _BINDING[above]:
            self.steps.append(self.waiting.pop())

    def operand(self) -> None:
        start = self.at
        name = self.name("a variable")
        relation = self.tokens[self.at]
        if relation in ("=", "!="):
            self.at += 1
            kind = "@" if self.take("@") else "="
            self.steps.append(Atom(name, kind, (self.name("a state or a variable"),), start))
            if relation == "!=":
                self.steps.append(NOT)
        elif self.take("in"):
            self.steps.append(Atom(name, "in", self.states(), start))
        elif self.tokens[start] in _CONSTANTS:
            self.steps.append(Connective(_CONSTANTS[name], 0))
        else:
            self.expected("=, != or in")

    def states(self) -> tuple[str, ...]:
        if not self.take("{"):
            self.expected("{")
        states: list[str] = []
        while not self.take("}"):
            if states and not self.take(","):
                self.expected("a comma or }")
            states.append(self.name("a state"))
        return tuple(states)

    def name(self, kind: str) -> str:
        token: str = self.tokens[self.at]
        if len(token) > 1 and token[0] in "\"'":
            token = _ESCAPE.sub(_unescaped, token[1:-1])
        elif not (token.isalnum() or _WORD.fullmatch(token)):
            self.expected(kind)
        self.at += 1
        return token

    def take(self, token: str) -> bool:
        found: bool = self.tokens[self.at] == token
        self.at += found
        return found

    def expected(self, what: str) -> NoReturn:
        token = self.tokens[self.at]
        found = repr(token[:_SHOWN]) if token else "the end"
        if token in ("'", '"'):
            found = "a quote that is never closed"
        raise pointed(self.text, self.at, f"expected {what}, but found {found}")


def _escaped(letter: str) -> str:
    if letter.isprintable():
        return "\\" + letter if letter in '"\\' else letter
    return f"\\u{ord(letter):04x}" if ord(letter) <= 0xFFFF else f"\\U{ord(letter):08x}"


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else match[1]
