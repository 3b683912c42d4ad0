"""Measures a runtime from the ground up, and gathers its profile."""

import fnmatch
import queue
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from .._api import check
from .ground import GroundSurvey
from .induction import Observation, induce
from .operators import Survey
from .recipe import Recipe
from .recipes import RECIPES
from .scene import Scene
from .scenes import SCENES
from .statements import claim, operator_claims, wrapped
from .trials import Bench, Trial

Seen = list[tuple[Observation, Trial]]


def foresees(profile: list[str], trial: Trial) -> bool:
    """Whether `check` with this profile finds a blocker in the model."""
    with tempfile.NamedTemporaryFile("w", suffix=".profile", encoding="utf-8") as file:
        file.write("\n".join(profile))
        file.flush()
        findings = check(trial.model, target=file.name, passes=[]).findings
    return any(finding.severity in ("refused", "misread") for finding in findings)


class Prober:
    def __init__(
        self,
        benches: list[Bench],
        only: list[str],
        extends: str | None,
        show_progress: Callable[[int, int, str], None],
    ) -> None:
        def is_wanted(subject: str) -> bool:
            return not only or any(fnmatch.fnmatch(n, p) for n in subject.split() for p in only)

        self._benches, self._extends, self._show_progress = benches, extends, show_progress
        self._recipes = [recipe for recipe in RECIPES if is_wanted(recipe.operator)]
        self._scenes = [scene for scene in SCENES if is_wanted(scene.subject.partition(" ")[2])]
        self._head = ["format 1", "runtime probed", *([f"extends {extends}"] if extends else [])]
        self._done = 0
        # By operator.
        self.seen: dict[str, Seen] = defaultdict(list)

    def statements(self) -> list[str]:
        """The profile's lines below its heading. An empty one parts two subjects."""
        self._advance("opsets and types", 0)
        survey = GroundSurvey(self._benches[0])
        general = survey.statements()
        self._ground = survey.ground
        lines = [] if self._extends else [*general, ""]
        self._try_recipes()
        lines += [*self._operator_statements(), ""]
        for scene in self._scenes:
            lines += self._play(scene, lines)
            self._advance(scene.subject)
        return lines

    def _advance(self, subject: str, steps: int = 1) -> None:
        self._done += steps
        self._show_progress(self._done, len(self._recipes) + len(self._scenes), subject)

    def _try_recipes(self) -> None:
        idle: queue.SimpleQueue[Bench] = queue.SimpleQueue()
        for bench in self._benches:
            idle.put(bench)

        def survey(recipe: Recipe) -> Seen:
            bench = idle.get()
            try:
                return Survey(recipe, bench, self._ground).run()
            finally:
                idle.put(bench)

        pool = ThreadPoolExecutor(len(self._benches))
        try:
            for recipe, seen in zip(self._recipes, pool.map(survey, self._recipes), strict=True):
                self.seen[recipe.operator] += seen
                self._advance(recipe.operator)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _operator_statements(self) -> Iterator[str]:
        working, clauses, versions = [], {}, {}
        for operator, trials in sorted(self.seen.items()):
            seen = [
                observation
                for observation, trial in trials
                if observation.result.works or not (self._extends and foresees(self._head, trial))
            ]
            clauses[operator] = induce(seen)
            versions[operator] = len({each.version for each in seen})
            working += [operator] if any(each.result.works for each in seen) else []
        if working and not self._extends:
            yield wrapped(f"operator {' '.join(working)} works")
        yield from operator_claims(clauses, versions)

    def _play(self, scene: Scene, so_far: list[str]) -> list[str]:
        trial = scene.stage(self._ground)
        result = self._benches[0].ask(trial) if trial else None
        if not trial or not result:
            return []
        kind = scene.subject.split()[0]
        is_whole = kind == "operator" and " if " not in scene.subject
        if kind == "habit":
            return (
                [f"trait {scene.subject.split()[1]} yes"]
                if result.works and not self._extends
                else []
            )
        if result.works:
            is_listed = is_whole and not self._extends and "*" not in scene.subject
            return [claim(scene.subject, result)] if is_listed else []
        # It may fail for a reason that the profile has already.
        if (self._extends or not is_whole) and foresees(self._head + so_far, trial):
            return []
        subjects = [part.partition(" if ") for part in scene.subject.split("; ")]
        return [
            f"{subject} yes" if subject.startswith("trait") else claim(subject, result, condition)
            for subject, _, condition in subjects
        ]
