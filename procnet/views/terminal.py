"""Answers as plain text."""

import json
from typing import Any


def as_text(answer: Any) -> str:
    return json.dumps(answer.to_dict(), indent=1)
