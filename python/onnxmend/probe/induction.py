"""From the forms of an operator that failed and those that worked, to conditions for a profile."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from .models import Features
from .trials import Result

# An input's states, from the one that asks least of a runtime.
STATE_ORDER = ["literal", "folded", "computed", "data"]
MOST_TESTS = 3


@dataclass(frozen=True)
class Observation:
    version: int
    features: Features
    result: Result
    # The subjects in which it departs from a form that was tried before, most telling first.
    varied: tuple[str, ...]


@dataclass(frozen=True)
class Test:
    subject: str
    relation: str
    values: tuple[Any, ...]

    def holds(self, features: Features) -> bool:
        """As onnxmend reads it: one entry that passes is enough."""
        if self.values == ("absent",):
            is_absent = "absent" in features.get(self.subject, [])
            return self.subject in features and is_absent == (self.relation == "=")
        is_text = isinstance(self.values[0], str)
        entries = [e for e in features.get(self.subject, []) if isinstance(e, str) == is_text]
        entries = [entry for entry in entries if entry != "absent"]
        if self.relation in "<>":
            sign = 1 if self.relation == ">" else -1
            return any(sign * entry > sign * self.values[0] for entry in entries)
        return any((entry in self.values) == (self.relation == "=") for entry in entries)

    def __str__(self) -> str:
        words = (value if isinstance(value, str) else f"{value:g}" for value in self.values)
        return f"{self.subject}{self.relation}{','.join(words)}"


@dataclass(frozen=True)
class Clause:
    tests: tuple[Test, ...]
    versions: tuple[int, ...]
    result: Result

    def covers(self, seen: Observation) -> bool:
        return seen.version in self.versions and all(t.holds(seen.features) for t in self.tests)


def _number_tests(subject: str, own: list[Any], good: set[Any], is_input: bool) -> Iterator[Test]:
    new = [number for number in own if number not in good]
    if not own:
        return
    if not good:
        # A list without a default, such as dilations, is idle with ones.
        yield from [Test(subject, ">", (1,))] if subject in ("dilations", "strides") else []
        return
    if new and min(new) < 0 <= min(good):
        yield Test(subject, "<", (0,))
    elif is_input and isinstance(own[0], float):
        # Its exact value says nothing, as that of a scale or a threshold.
        yield from [Test(subject, "<", (1,))] if min(own) < 1 <= min(good) else []
    elif new and (isinstance(new[0], float) or (len(good) == 1 and "rank" not in subject)):
        yield Test(subject, "!=", tuple(sorted(good)))
    elif new and min(new) < min(good):
        yield Test(subject, "<", (min(good),))
    elif new and max(new) > max(good):
        yield Test(subject, ">", (max(good),))
    elif "rank" in subject and not new:
        yield from (Test(subject, ">", (rank,)) for rank in sorted(good) if rank < own[0])
        yield Test(subject, "=", tuple(own))
    elif new or len(own) == 1:
        yield Test(subject, "=", tuple(new or own))
    elif min(own) < 0:
        yield Test(subject, "<", (0,))
    elif len(good) > 1:
        yield Test(subject, ">", (min(good),))


def _tests_about(subject: str, failed: Observation, passed: list[Observation]) -> list[Test]:
    """Those that hold for the failure, the widest first."""
    entries = failed.features.get(subject, frozenset())
    good = {entry for seen in passed for entry in seen.features.get(subject, [])}
    texts = sorted(e for e in entries if isinstance(e, str) and re.fullmatch(r"[\w-]+", e))
    numbers = sorted(e for e in entries if not isinstance(e, str))
    is_input = bool(set(texts) & set(STATE_ORDER))
    tests = [Test(subject, "=", (text,)) for text in texts if text != "absent"]
    tests += _number_tests(subject, numbers, {e for e in good if not isinstance(e, str)}, is_input)
    # That it is there at all. Of an attribute, the value is the likelier cause.
    tests.insert(0 if is_input else len(tests), Test(subject, "!=", ("absent",)))
    tests.append(Test(subject, "=", ("absent",)))
    return [test for test in tests if test.holds(failed.features)]


def _separate(failed: Observation, passed: list[Observation]) -> tuple[Test, ...] | None:
    """The fewest tests that hold for the failure and for nothing that worked."""
    own = [test for subject in failed.varied for test in _tests_about(subject, failed, passed)]
    own = [test for test in own if not all(test.holds(seen.features) for seen in passed)]
    others = [
        test
        for subject in failed.features
        if subject not in failed.varied
        for test in _tests_about(subject, failed, passed)
        if not all(test.holds(seen.features) for seen in passed)
    ]
    admits = {t: {i for i, s in enumerate(passed) if t.holds(s.features)} for t in own + others}
    for pool in (own, own + others):
        for count in range(1, MOST_TESTS + 1):
            for tests in itertools.combinations(pool, count):
                admitted = (admits[test] for test in tests)
                if (not own or tests[0] in own) and not set.intersection(*admitted):
                    return tests
    return None


def _spread(clause: Clause, versions: list[int], seen: list[Observation]) -> Clause:
    """To the neighbouring versions, as far as none of them speaks against it."""
    passed = [each for each in seen if each.result.works]

    def is_unopposed(version: int) -> bool:
        return not any(map(replace(clause, versions=(version,)).covers, passed))

    at = versions.index(clause.versions[0])
    older = itertools.takewhile(is_unopposed, reversed(versions[:at]))
    return replace(
        clause, versions=tuple(sorted([*older, *itertools.takewhile(is_unopposed, versions[at:])]))
    )


def _joined(a: Clause, b: Clause) -> Clause | None:
    """One clause for both, if they differ only in what one test lists."""
    if (a.versions, a.result.verdict, len(a.tests)) != (b.versions, b.result.verdict, len(b.tests)):
        return None
    unlike = [(x, y) for x, y in zip(a.tests, b.tests, strict=True) if x != y]
    if len(unlike) != 1:
        return None
    x, y = unlike[0]
    kinds = {(t.subject, t.relation, isinstance(t.values[0], str)) for t in (x, y)}
    if len(kinds) > 1 or x.relation != "=" or "absent" in x.values + y.values:
        return None
    both = replace(x, values=tuple(dict.fromkeys(x.values + y.values)))
    return replace(a, tests=tuple(both if test == x else test for test in a.tests))


def _distance(a: Observation, b: Observation) -> int:
    return sum(entries != a.features.get(subject) for subject, entries in b.features.items())


def induce(seen: list[Observation]) -> list[Clause]:
    """Clauses that cover every failure."""
    versions = sorted({each.version for each in seen})
    # If the plainest form fails on an empty tensor, that another takes one may be luck.
    plainest = {each.features["shapes"]: each.result.works for each in reversed(seen)}
    unsafe = {kinds for kinds, works in plainest.items() if len(kinds) > 1 and not works}
    seen = [each for each in seen if not (each.result.works and each.features["shapes"] in unsafe)]
    clauses: list[Clause] = []
    failures = [each for each in seen if not each.result.works]
    for failed in sorted(failures, key=lambda each: -each.version):
        if any(clause.covers(failed) for clause in clauses):
            continue
        passed = [each for each in seen if each.result.works and each.version == failed.version]
        # What a condition cannot tell from the failure is not to be trusted either.
        while passed and (tests := _separate(failed, passed)) is None:
            twin = min(passed, key=lambda each: _distance(each, failed))
            passed.remove(twin)
            seen = [each for each in seen if each is not twin]
        clause = Clause(tests if passed and tests else (), (failed.version,), failed.result)
        clauses.append(_spread(clause, versions, seen))
    merged: list[Clause] = []
    for clause in clauses:
        for i, earlier in enumerate(merged):
            if both := _joined(earlier, clause):
                merged[i] = both
                break
        else:
            merged.append(clause)
    return merged
