"""Follow the tutorial's blocks in order, in the current folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from wdc.cli.main import main

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def follow():
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", PAGE.read_text(), re.M | re.S):
        if language == "python":
            exec(text, {})
        elif language == "toml":
            Path(text.splitlines()[0].removeprefix("# ")).write_text(text)
        else:
            for line in text.splitlines():
                _run(shlex.split(line))


def _run(words):
    if words[:2] == ["wdc", "sweep"]:  # Ray gets a process of its own
        subprocess.run([sys.executable, "-m", *words], check=True)
    else:
        assert main(words[1:]) == 0, words
