"""The manual's examples.

A block whose first line is a comment with a file's name is that file. Other `sh` and `python` blocks are run, in order.
"""

import os
import re
import shlex
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def blocks_of(page):
    """Each block's language, its file's name or None, and its text."""
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text()):
        named = re.match(r"(?:#|//) ([\w-]+\.\w+)\n", text)
        yield language, named and named[1], text


def save_examples(page, folder):
    """The page's files, and those of the tutorial, which other pages use too."""
    for _, name, text in [*blocks_of(ROOT / "docs" / "tutorial.md"), *blocks_of(page)]:
        if name:
            (folder / name).write_text(text)


def shown_output(page):
    """The lines of each block without a language that comes straight after a block of commands."""
    blocks = re.findall(r"(?m)^```sh\n(?:[^`].*\n)+```\n\n```\n([^`]*)```$", page.read_text())
    return "".join(blocks).splitlines()


def commands_of(page):
    """As lines for a shell."""
    for language, name, text in blocks_of(page):
        if language == "sh" and not name:
            yield from filter(None, text.replace("\\\n", " ").splitlines())
        elif language == "python" and not name:
            yield shlex.join(["python", "-c", f"import dse\n{text}"])
