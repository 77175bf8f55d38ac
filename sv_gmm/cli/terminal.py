"""All that a command prints. Users' text passes through here, and cannot steer the terminal."""

import json
import os
import re
import sys
from contextlib import suppress

ACCEPT, REJECT, ERROR = 0, 1, 2

# Control characters, line separators, overrides of the writing direction and undecodable bytes.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def show(*lines: str) -> None:
    """Print a result, with each argument on one line."""
    print(*map(escaped, lines), sep="\n", flush=True)


def show_json(value: object, *, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent, default=os.fspath), flush=True)


def say(message: str) -> None:
    """Print one line on standard error, if that can be written."""
    with suppress(OSError):
        if sys.stderr:
            print(f"sv-gmm: {escaped(message)}", file=sys.stderr, flush=True)


def escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
