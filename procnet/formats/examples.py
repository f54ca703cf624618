"""The example models, which can be named from any folder."""

import os
from pathlib import Path

from procnet.errors import InputError
from procnet.formats.text import Location, extension

_PACKAGE = Path(__file__).parent.parent
_FOLDERS = (_PACKAGE / "examples", _PACKAGE.parent / "models")
"""Where they are in a wheel, and in a checkout."""
_MODELS = ("bif", "toml", "uai", "net", "xdsl", "xmlbif", "cnf")


def examples() -> dict[str, Path]:
    """Each example model, by its name without extensions."""
    models = (file for file in _files() if extension(file) in _MODELS)
    return {file.name.partition(".")[0]: file for file in models}


def located(path: Location) -> Location:
    """The path itself, unless it is a bare name that no file has and an example does."""
    name = os.fspath(path)
    if os.path.dirname(name) or (os.path.lexists(name) and not os.path.isdir(name)):
        return path
    known = examples()
    if found := (known | {file.name: file for file in _files()}).get(name):
        return found
    if known and "." not in name and not os.path.isdir(name):
        raise InputError(f"there is no such file, and the examples are {', '.join(known)}")
    return path


def _files() -> list[Path]:
    folder = next(filter(Path.is_dir, _FOLDERS), None)
    return sorted(filter(Path.is_file, folder.iterdir())) if folder else []
