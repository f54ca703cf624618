"""XML as a tree whose elements know their lines. Entities are refused, and nothing is fetched."""

import re
from dataclasses import dataclass
from typing import NoReturn
from xml.parsers import expat

from procnet.arrays import Floats
from procnet.errors import InputError
from procnet.formats import limits
from procnet.formats.numbers import parse_numbers
from procnet.formats.text import LineError

# The text is decoded already, and JavaBayes writes a declaration that parsers reject.
_DECLARATION = re.compile(r"\s*+<\?xml\s[^>]*+>", re.I)
_OTHER_ENCODING = re.compile(
    r"encoding\s*=\s*[\"'](?!utf|(?:us-)?ascii|iso-8859-1\b|latin-?1|(?:windows-|cp)1252)([\w-]+)",
    re.I,
)
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\r": "&#13;", "\n": "&#10;"}
    | {"\t": "&#9;"}
)

HEADER = '<?xml version="1.0" encoding="UTF-8"?>\n'


@dataclass(slots=True, eq=False)
class Element:
    tag: str
    """In lower case."""
    attributes: dict[str, str]
    line: int
    children: list["Element"]
    pieces: list[str]

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def attribute(self, key: str) -> str:
        """An attribute whose key is in any letter case, or nothing."""
        for spelling, value in self.attributes.items():
            if spelling.lower() == key:
                return value
        return ""

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def optional(self, tag: str) -> "Element | None":
        found = self.all(tag)
        if len(found) > 1:
            raise LineError(f"<{self.tag}> has a second <{tag}>", found[1].line)
        return found[0] if found else None

    def one(self, tag: str) -> "Element":
        if found := self.optional(tag):
            return found
        raise LineError(f"<{self.tag}> has no <{tag}>", self.line)

    def numbers(self) -> Floats:
        return parse_numbers("".join(self.pieces), self.line)


def parse(text: str) -> Element:
    """The root element."""
    if declaration := _DECLARATION.match(text):
        if (other := _OTHER_ENCODING.search(declaration[0])) and not text.isascii():
            raise LineError(f"the encoding {other[1]} is not supported; save the file as UTF-8")
        text = "\n" * declaration[0].count("\n") + text[declaration.end() :]
    parser = expat.ParserCreate()
    parser.buffer_text = parser.specified_attributes = True
    path = [Element("", {}, 1, [], [])]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag.lower(), attributes, parser.CurrentLineNumber, [], [])
        if len(path) > limits.NESTING:
            raise LineError(f"the limit on nesting is {limits.NESTING}", element.line)
        path[-1].children.append(element)
        path.append(element)

    def entity(name: str, *_: object) -> NoReturn:
        raise LineError(f"XML entities are not supported: {name!r}", parser.CurrentLineNumber)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: path.pop()
    parser.CharacterDataHandler = lambda piece: path[-1].pieces.append(piece)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        raise LineError(f"this is not well-formed XML: {cause}", error.lineno) from None
    return path.pop().children[0]  # The handlers, which are in a cycle, must not keep the tree.


def escaped(text: str) -> str:
    if _FORBIDDEN.search(text):
        raise InputError(f"XML cannot hold the control character in {text!r}")
    return text.translate(_ESCAPES)
