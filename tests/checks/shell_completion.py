"""Types at real zsh and fish shells. The argument is an installed share/ folder; `thimble` must be on the path."""

import os
import pty
import re
import select
import subprocess
import sys
import tempfile
from pathlib import Path

CASES = {
    "thimble dete": "detect",
    "thimble mem led": "ledger",
    "thimble detect --budg": "--budget",
    "thimble detect --format js": "jsonl",
    "thimble mem run --no-st": "--no-stacks",
    "thimble detect -m some": "something.onnx",
    "thimble plates some": "something.onnx",
}
ZSH_SETUP = """
fpath=({folder} $fpath); autoload compinit; compinit -uD
show() {{ print "<<$BUFFER>>"; exit }}; zle -N show; bindkey '^X' show
"""


def in_fish(share: Path, line: str) -> str:
    script = "source $argv[1]; complete -C $argv[2]"
    command = ["fish", "--no-config", "-c", script, str(share / "fish/vendor_completions.d/thimble.fish"), line]
    return " ".join(row.split("\t")[0] for row in subprocess.check_output(command, text=True).splitlines())


def in_zsh(share: Path, line: str) -> str:
    Path(".zshrc").write_text(ZSH_SETUP.format(folder=share / "zsh/site-functions") + "PS1=ready")
    ours, theirs = pty.openpty()
    environment = os.environ | {"ZDOTDIR": os.getcwd(), "TERM": "vt100"}
    shell = subprocess.Popen(
        ["zsh", "-di"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment, start_new_session=True
    )

    def read_until(pattern: str) -> re.Match[str]:
        screen = ""
        while not (found := re.search(pattern, screen)):
            assert select.select([ours], [], [], 60)[0], f"zsh is stuck at: {screen!r}"
            screen += os.read(ours, 4096).decode()
        return found

    try:
        read_until("ready")
        os.write(ours, f"{line}\t\x18".encode())
        return read_until("<<(.*)>>")[1].split()[-1].rstrip("=")
    finally:
        shell.kill()
        shell.wait()


def main() -> None:
    share = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HOME"] = folder
        Path("something.onnx").touch()
        for line, wanted in CASES.items():
            for complete in (in_fish, in_zsh):
                assert (got := complete(share, line)) == wanted, f"{complete.__name__}: {line!r} gave {got!r}"
    print(f"ok: {len(CASES)} lines in each")


if __name__ == "__main__":
    main()
