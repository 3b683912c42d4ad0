"""Lowers PyTorch's operator samples, and compares ONNX Runtime's results with PyTorch's."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import onnx
import onnxruntime
from compare import mismatch
from encode import Batch, sample_named_in
from samples import Array, Sample, load

BATCH_SIZE = 100
LEAST_LOWERED = 0.95
# Their other results serve the gradient, and torch.nn.functional does not hand them out.
FIRST_RESULT_ONLY = {"embedding_bag", "_embedding_bag", "_embedding_bag_forward_only"}

Samples = dict[int, Sample]


class BatchFailed(Exception):
    pass


@dataclass
class Verdicts:
    """By the number of the sample."""

    declined: dict[int, str] = field(default_factory=dict)
    wrong: dict[int, str] = field(default_factory=dict)


def execute(model: Path, feeds: dict[str, Array]) -> dict[str, Array] | str:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model, options)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, feeds), strict=True))
    except Exception as error:
        return str(error)


@dataclass
class Checker:
    command: Path
    target: str
    folder: Path

    def check(self, samples: Samples, dynamic: bool, verdicts: Verdicts) -> None:
        """Takes out of the batch whatever keeps it from running, and tries again."""
        if not samples:
            return
        try:
            self._check_together(samples, dynamic, verdicts)
        except BatchFailed as failure:
            culprit = next(iter(samples)) if len(samples) == 1 else sample_named_in(str(failure))
            if culprit in samples:
                verdicts.wrong[culprit] = str(failure)
                self.check({n: s for n, s in samples.items() if n != culprit}, dynamic, verdicts)
            else:
                for half in (0, 1):
                    self.check(dict(list(samples.items())[half::2]), dynamic, verdicts)

    def _check_together(self, samples: Samples, dynamic: bool, verdicts: Verdicts) -> None:
        batch = Batch(samples, dynamic)
        if declined := self._mend(batch):
            verdicts.declined |= declined
            self.check({n: s for n, s in samples.items() if n not in declined}, dynamic, verdicts)
            return
        # In a process of its own, as ONNX Runtime can crash.
        with ProcessPoolExecutor(1) as process:
            future = process.submit(execute, self.folder / "mended.onnx", batch.feeds)
            outputs = "ONNX Runtime crashed" if future.exception() else future.result()
        if isinstance(outputs, str):
            raise BatchFailed(outputs)
        for number, sample in samples.items():
            actual = [y for name, y in outputs.items() if name.startswith(f"sample{number}_")]
            if difference := mismatch(sample, actual):
                verdicts.wrong[number] = difference

    def _mend(self, batch: Batch) -> dict[int, str]:
        """Returns why samples were declined."""
        given, mended = self.folder / "given.onnx", self.folder / "mended.onnx"
        onnx.save(batch.model(), given)
        done = subprocess.run(
            [self.command, "fix", given, "-o", mended, "--target", self.target, "--json"],
            capture_output=True,
            text=True,
        )
        if done.returncode not in (0, 1):
            raise BatchFailed(f"onnxmend exits with {done.returncode}: {done.stderr.strip()}")
        declined: dict[int, str] = {}
        findings = [f for f in json.loads(done.stdout)["findings"] if f["severity"] != "warning"]
        # The last word goes to the operator, rather than to its strings and lists.
        for finding in sorted(findings, key=lambda f: "_" not in f["node"]):
            if (number := sample_named_in(finding["node"])) is not None:
                declined[number] = finding["reason"] or finding["detail"] or finding["title"]
        if findings and not declined:
            raise BatchFailed(f"{findings[0]['title']}: {findings[0]['detail']}")
        return declined


def claimed_operators(command: Path) -> list[str]:
    listing = subprocess.run([command, "ops"], capture_output=True, text=True, check=True).stdout
    return sorted(set(re.findall(r"^aten::(\w+)\(", listing, re.MULTILINE)))


def samples_of(folder: Path, operator: str) -> list[Sample]:
    """Those of its in-place form too."""
    samples = load(folder, operator) + load(folder, f"{operator}_")
    if operator in FIRST_RESULT_ONLY:
        for sample in samples:
            sample.results[1:] = [None] * (len(sample.results) - 1)
    return samples


def check_operator(checker: Checker, samples: Samples, static: bool, shown: int) -> Counter[str]:
    def check_all(chosen: Samples, dynamic: bool) -> Verdicts:
        verdicts = Verdicts()
        items = list(chosen.items())
        for start in range(0, len(items), BATCH_SIZE):
            checker.check(dict(items[start : start + BATCH_SIZE]), dynamic, verdicts)
        return verdicts

    first = check_all(samples, dynamic=not static)
    second = check_all({n: samples[n] for n in first.declined}, dynamic=False)
    wrong = first.wrong | second.wrong
    counts = Counter(
        lowered=len(samples) - len(second.declined) - len(wrong),
        static=len(first.declined) - len(second.declined) - len(second.wrong),
        declined=len(second.declined),
        wrong=len(wrong),
    )
    print(f"{samples[0].operator:<40}{summary(counts)}")
    reasons = Counter(re.sub(r"sample\d+_", "", why) for why in second.declined.values())
    for reason, count in reasons.most_common(shown):
        print(f"    declined {count}: {reason}")
    for number, difference in list(wrong.items())[:shown]:
        print(f"    WRONG {samples[number]}: {difference[:300]}")
    sys.stdout.flush()
    return counts


def summary(counts: Counter[str]) -> str:
    return (
        f"{counts['lowered']:>5} lowered ({counts['static']} only with static sizes), "
        f"{counts['declined']} declined, {counts['wrong']} wrong"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev conformance", description=__doc__)
    parser.add_argument(
        "operators", nargs="*", metavar="OP", help="by default, all that are claimed"
    )
    parser.add_argument("--command", type=Path, required=True, help="the onnxmend to check")
    parser.add_argument("--samples", type=Path, required=True, help="the recorded samples")
    parser.add_argument("--target", default="onnxruntime", help="the target to repair for")
    parser.add_argument("--static", action="store_true", help="give the inputs static sizes")
    parser.add_argument("--most", type=int, help="check about so many samples of an operator")
    parser.add_argument("--show", type=int, default=3, help="list so many declines and errors")
    options = parser.parse_args()

    total: Counter[str] = Counter()
    without_samples = []
    operators = options.operators or claimed_operators(options.command)
    with tempfile.TemporaryDirectory() as folder:
        checker = Checker(options.command, options.target, Path(folder))
        for operator in operators:
            samples = samples_of(options.samples, operator.removeprefix("aten::"))
            if not samples:
                without_samples.append(operator)
                continue
            step = max(1, len(samples) // options.most) if options.most else 1
            chosen = dict(enumerate(samples[::step]))
            total += check_operator(checker, chosen, options.static, options.show)

    if without_samples:
        print(f"\nop_db never calls {len(without_samples)}: {' '.join(without_samples)}")
    count = total["lowered"] + total["declined"] + total["wrong"]
    share = total["lowered"] / max(count, 1)
    print(f"\n{len(operators) - len(without_samples)} operators, {count} samples:")
    print(f"{summary(total).strip()}; {share:.1%} lowered")
    return 0 if total["wrong"] == 0 and share >= LEAST_LOWERED else 1


if __name__ == "__main__":
    sys.exit(main())
