"""The tokeniser of the brace formats: BIF, DSC, NET and DNE.

Commas count as white space. Lists of names and of numbers are cut out whole and split in bulk,
and a phrase is matched at once, so that Python runs once per statement and not once per token.
"""

import re
from collections.abc import Iterator

from procnet.arrays import Floats
from procnet.formats import limits
from procnet.formats.faults import LineError, shown
from procnet.formats.numbers import parse_numbers

STRING = r'"(?:[^"\\]++|\\.)*+"'
LIST = rf'(?:[^;{{}}()|"]++|{STRING})*+'

_NAME = re.compile(rf'{STRING}|[^\s,"]++', re.S)
_ESCAPE = re.compile(r'\\(["\\nr]|\n[ \t]*)')
_ESCAPED = {'"': '"', "\\": "\\", "n": "\n", "r": "\r"}
_ESCAPING = str.maketrans({plain: f"\\{code}" for code, plain in _ESCAPED.items()})
_PLAIN = re.compile(rf'(?:[^;{{}}"]++|{STRING})*+', re.S)
_LIST = re.compile(LIST, re.S)
_GAP = r"[\s,]*+"
_NOT_BRACKETS = bytes(set(range(128)) - set(b"()"))


class Syntax:
    """What sets a format's tokens apart: how comments start, and which marks stand alone."""

    def __init__(self, comment: str, marks: str = "") -> None:
        self.openers = (comment, "/*") if comment == "//" else (comment,)
        block = r"|/\*.*?(?:\*/|\Z)" if comment == "//" else ""
        self.comment = re.compile(rf"{STRING}?|{comment}[^\n]*+{block}", re.S)
        alone = re.escape("(){}[]|;" + marks)
        self.token = re.compile(rf'[\s,]*+({STRING}|[{alone}"]|[^\s,{alone}"]*+)', re.S)


class Phrase:
    """Tokens that follow each other: a pattern for each, and what to call it if it is missing."""

    def __init__(self, *steps: tuple[str, str]) -> None:
        self._steps = steps
        self.match = self._first(len(steps)).match

    def failure(self, text: str, start: int) -> tuple[int, str]:
        """Where a text that does not match goes wrong, and what was expected there."""
        place, done = start, 0
        while found := self._first(done + 1).match(text, start):
            place, done = found.end(), done + 1
        return place, self._steps[done][1]

    def _first(self, count: int) -> re.Pattern[str]:
        steps = (f"(?>{pattern})" for pattern, _ in self._steps[:count])
        return re.compile(_GAP.join(steps), re.S)


_FAMILY = Phrase(
    (r"\(", "'('"),
    (rf'({STRING}|[^\s,(){{}}\[\]|;"]+)', "a name"),
    (r"\|?", ""),
    (f"({LIST})", ""),
    (r"\)", "')'"),
)


class Scanner:
    """A cursor over a file. `token` is the next token as written, and empty at the end."""

    def __init__(self, text: str, syntax: Syntax) -> None:
        if any(opener in text for opener in syntax.openers):
            text = syntax.comment.sub(_blanked, text)
        self.text = text
        self._match = syntax.token.match
        self._line, self._counted = 1, 0
        self.seek(0)

    def seek(self, place: int) -> None:
        """Go on to a later place in the text."""
        found = self._match(self.text, place)
        assert found
        self.token: str = found[1]
        self.start, self._end = found.span(1)

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.start)
        self._counted = self.start
        return self._line

    def error(self, message: str) -> LineError:
        return LineError(message, self.line)

    def unexpected(self, wanted: str) -> LineError:
        if self.token == '"':
            return self.error("a quotation mark is never closed")
        return self.error(f"expected {wanted}, but found {shown(self.token)}")

    def accept(self, token: str) -> bool:
        """Pass this mark or keyword, in any letter case, if it comes next."""
        if self.token.lower() != token:
            return False
        self.seek(self._end)
        return True

    def expect(self, token: str) -> None:
        if self.token.lower() != token:
            raise self.unexpected(repr(token))
        self.seek(self._end)

    def name(self, what: str = "a name") -> str:
        token = self.token
        if token in '(){}[]|;"':
            raise self.unexpected(what)
        self.seek(self._end)
        return unquoted(token)

    def names(self) -> list[str]:
        """The names up to the next bracket, bar or semicolon."""
        return split_names(self._cut(_LIST))

    def read(self, phrase: Phrase) -> re.Match[str]:
        found = phrase.match(self.text, self.start)
        if not found:
            place, wanted = phrase.failure(self.text, self.start)
            self.seek(place)
            raise self.unexpected(wanted)
        self.seek(found.end())
        return found

    def family(self) -> tuple[str, list[str]]:
        """The child and parents in `( C | A, B )`, where the bar may be missing."""
        child, parents = self.read(_FAMILY).groups()
        return unquoted(child), split_names(parents)

    def block(self) -> Iterator[None]:
        """Pass a pair of braces, and stop at the start of each statement between them."""
        self.expect("{")
        while self.token != "}":
            if self.token == ";":
                self.seek(self._end)
            elif self.token:
                yield
            else:
                raise self.unexpected("'}'")
        self.seek(self._end)

    def value(self) -> str:
        """The text up to the end of the statement, or up to a block inside it."""
        return self._cut(_PLAIN)

    def numbers(self) -> Floats:
        """The numbers up to the end of the statement, however they are bracketed."""
        line = self.line
        return flattened(self.value(), line)

    def skip(self) -> None:
        """Pass the rest of a statement, or a block with all that comes before it."""
        depth = 0
        while True:
            self.value()
            if self.accept("{"):
                depth += 1
                if depth > limits.NESTING:
                    raise self.error(f"the limit on nesting is {limits.NESTING}")
            elif depth and self.accept("}"):
                depth -= 1
            elif self.token != "}" and not self.accept(";"):
                raise self.unexpected("'}'" if depth else "';'")
            if not depth:
                return

    def _cut(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.start)
        assert found
        self.seek(found.end())
        return found[0]


def split_names(text: str, count: int | None = None) -> list[str]:
    """The names in a list. Unquoted ones hold spaces if only that gives `count` of them."""
    if '"' in text:
        return [unquoted(name) for name in _NAME.findall(text)]
    names = text.replace(",", " ").split()
    if count and len(names) > count == text.count(",") + 1:
        return [name.strip() for name in text.split(",")]
    return names


def flattened(text: str, line: int) -> Floats:
    """The numbers in a list that starts on `line`, without its brackets and commas."""
    if "(" in text or ")" in text:
        brackets = text.encode("ascii", "ignore").translate(None, _NOT_BRACKETS)
        for _ in range(limits.NESTING):
            if not (brackets := brackets.replace(b"()", b"")):
                break
        else:
            deep = f"brackets do not match, or pass the limit of {limits.NESTING} on nesting"
            raise LineError(deep, line)
        text = text.replace("(", " ").replace(")", " ")
    return parse_numbers(text.replace(",", " "), line)


def unquoted(token: str) -> str:
    if token[0] != '"':
        return token
    if "\\" not in token:
        return token[1:-1]
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], ""), token[1:-1])


def in_quotes(name: str) -> str:
    return f'"{name.translate(_ESCAPING)}"'


def _blanked(found: re.Match[str]) -> str:
    """A string as it is, or a comment as white space with the same line ends."""
    text = found[0]
    if text[0] == '"':
        return text
    if text.startswith("/*") and not text.endswith("*/", 2):
        raise LineError("a comment is never closed", found.string.count("\n", 0, found.start()) + 1)
    return "\n" * text.count("\n") or " "
