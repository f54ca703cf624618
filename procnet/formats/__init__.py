"""Model files: one module per format."""

from procnet.errors import InputError
from procnet.formats import bif, uai
from procnet.formats.text import Location, extension, in_file, read_text
from procnet.model.network import Network


def load(path: Location) -> Network:
    """Read a model from a file, which may be compressed."""
    with in_file(path):
        text = read_text(path)
        if extension(path) not in ("bif", "uai"):
            raise InputError("unknown format")
        return (bif if extension(path) == "bif" else uai).read(text)
