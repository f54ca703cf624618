"""A user's text, made safe to show."""


def printable(text: object) -> str:
    r"""Spell out whatever a terminal would obey or hide.

    >>> print(printable("a\x1b[2Jb\n"))
    a\x1b[2Jb\n
    """
    text = str(text)
    if text.isprintable():
        return text
    return "".join(at if at.isprintable() else ascii(at)[1:-1] for at in text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
