#!/usr/bin/env python3
"""Reads the events of `thimble plates` on standard input, and runs a command for each vehicle on a list.

usage: allow.py LIST COMMAND [ARGUMENT...]

LIST has one registration a line, and comments after #. It is read for each vehicle, so edits apply at once.
"""

import json
import subprocess
import sys
from pathlib import Path

COMMAND_SECONDS = 10


def key_of(registration: str) -> str:
    return "".join(each for each in registration.upper() if each.isalnum()).replace("O", "0")


def is_listed(registration: str, path: Path) -> bool:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return key_of(registration) in {key_of(line.partition("#")[0]) for line in lines} - {""}


def decide(text: str, path: Path, command: list[str]) -> str:
    if not text:
        return "unread"
    try:
        if not is_listed(text, path):
            return "not on the list"
        subprocess.run(command, stdin=subprocess.DEVNULL, timeout=COMMAND_SECONDS, check=True)
    except (OSError, UnicodeError, subprocess.SubprocessError) as error:
        return f"failed: {error}"
    return "opened"


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for line in sys.stdin:
        event = json.loads(line)
        if "vehicle" in event:
            outcome = decide(event["text"], Path(sys.argv[1]), sys.argv[2:])
            print(json.dumps({**event, "barrier": outcome}), flush=True)


if __name__ == "__main__":
    main()
