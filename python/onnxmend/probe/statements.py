"""Writes results in the syntax of a profile."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from .induction import Clause
from .trials import Result

WIDTH = 100
LONGEST_MESSAGE = 94
# Where in its own source a runtime raised the error.
PLACES = re.compile(r"\S*[/\\]\S+\.\w+(:\d+)*:?|\S+\.\w+:\d+\S*|0x[0-9a-f]{6,}")
NOISE = re.compile(
    r"in function '[^']*'|\(-\d+:[^)]*\)|Assertion failed:|\w[\w ]* Error \(|probe\w*:|^> ",
    re.MULTILINE,
)
MARKS = re.compile(r"\berror:|Exception from|Error Code \d+:|Status Message:|\] : \d+ :")


def gist(message: str) -> str:
    """What follows the last mark of an error, as text that a profile can quote."""
    text = " ".join(NOISE.sub(" ", PLACES.sub(" ", message)).split())
    parts = [part.strip(" :.>") for part in MARKS.split(text)]
    line = ([part for part in parts if len(part.split()) > 1] or [text])[-1]
    line = "".join(letter for letter in line.replace('"', "'") if letter.isprintable())
    return textwrap.shorten(line, LONGEST_MESSAGE, placeholder=" ...")


def wrapped(line: str) -> str:
    """No continuation may begin with a keyword, and none of the words in a list is one."""
    return textwrap.fill(
        line, WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def claim(subject: str, result: Result, condition: str = "") -> str:
    line = wrapped(f"{subject} {result.verdict}" + (f" if {condition}" if condition else ""))
    if result.verdict == "works" or not (message := gist(result.message)):
        return line
    if result.verdict == "misread":
        return f"{line}  # {message}"
    fits = len(line.rpartition("\n")[2] + message) < WIDTH - 2
    return f'{line} "{message}"' if fits else f'{line}\n    "{message}"'


def operator_claims(clauses: dict[str, list[Clause]], versions: dict[str, int]) -> Iterator[str]:
    """Operators that fail alike share a line. `versions` counts those that each was tried in."""
    groups: dict[tuple[str, str, str], tuple[Result, list[str]]] = {}
    for operator, own in clauses.items():
        for clause in own:
            ends = dict.fromkeys([clause.versions[0], clause.versions[-1]])
            is_partial = len(clause.versions) < versions[operator]
            result, condition = clause.result, " and ".join(map(str, clause.tests))
            message = gist(result.message).replace(operator.rpartition(":")[2], "OP")
            group = groups.setdefault((condition, result.verdict, message), (result, []))
            group[1].append("-".join([operator, *map(str, ends if is_partial else [])]))
    for (condition, _, message), (result, names) in groups.items():
        shared = replace(result, message=message) if len(names) > 1 else result
        yield claim(f"operator {' '.join(names)}", shared, condition)
