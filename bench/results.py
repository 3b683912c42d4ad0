"""The benchmark's figures, as the manual's tables and chart."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

FUSED = "onnxmend --fuse"
FUSER = "onnxruntime.transformers"


@dataclass
class Measurement:
    seconds: float
    megabytes: float
    failure: str = ""
    nodes: int = 0
    right: bool = False
    # One for each heat, if it took part in the race.
    latencies: list[float] = field(default_factory=list)

    def with_probe(self, probe: dict[str, float] | None) -> "Measurement":
        if not probe:
            return self
        return replace(self, nodes=int(probe["nodes"]), right=bool(probe["right"]))


Row = dict[str, Measurement]


def describe_result(row: Row, tool: str) -> str:
    result = row[tool]
    if not result.nodes:
        return "does not run"
    return f"{result.nodes:,}{'' if result.right else ', differs'}"


def against_best(row: Row, ours: str, left_out: str = "") -> tuple[str, list[float]]:
    """The rival that we fare worst against, and our latency to its in each heat."""
    ratios = {
        name: [own / other for own, other in zip(row[ours].latencies, rival.latencies, strict=True)]
        for name, rival in row.items()
        if rival.latencies and name not in ("onnxmend", FUSED, left_out)
    }
    return max(ratios.items(), key=lambda entry: statistics.median(entry[1]))


def with_range(middle: float, all_values: list[float]) -> str:
    return f"{middle:.2f} ({min(all_values):.2f} to {max(all_values):.2f})"


@dataclass
class Results:
    versions: dict[str, str]
    cap_in_seconds: float
    models: dict[str, Row] = field(default_factory=dict)
    scores: dict[str, str] = field(default_factory=dict)

    def table(self, title: str, first: str, cell: Callable[[Row, str], str]) -> str:
        tools = [first, "onnxmend", FUSED, *self.versions]
        lines = [[title, *tools], ["---"] * (len(tools) + 1)]
        for name, row in self.models.items():
            lines.append([name, *(row[tool].failure or cell(row, tool) for tool in tools)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def races(self) -> str:
        lines = [
            "| Model | Best simplifier | Our latency to its | Best peer | With `--fuse`, to its |",
            "|---|---|---|---|---|",
        ]
        columns: list[list[list[float]]] = [[], []]
        for name, row in self.models.items():
            cells = [name]
            matches = (against_best(row, "onnxmend", FUSER), against_best(row, FUSED))
            for column, (rival, ratios) in zip(columns, matches, strict=True):
                cells += [rival, with_range(statistics.median(ratios), ratios)]
                column.append(ratios)
            lines.append(f"| {' | '.join(cells)} |")
        means = [
            [statistics.geometric_mean(map(pick, column)) for pick in (statistics.median, min, max)]
            for column in columns
        ]
        plain, fused = (with_range(mean[0], mean) for mean in means)
        return "\n".join([*lines, f"| geometric mean | | {plain} | | {fused} |"])

    def as_markdown(self) -> str:
        parts = [
            ", ".join(f"{peer} {number}" for peer, number in self.versions.items())
            + f", with `--seconds {self.cap_in_seconds:g}`.",
            self.table(
                "Seconds (peak MB)",
                "cp",
                lambda row, tool: f"{row[tool].seconds:.2f} ({row[tool].megabytes:,.0f})",
            ),
            self.table("Nodes", "original", describe_result),
            self.races(),
        ]
        return "\n\n".join(parts)

    def scores_as_markdown(self) -> str:
        rows = [f"| {tool} | {score} |" for tool, score in self.scores.items()]
        head = ["| Tool | The corpus, for TensorRT 8.6 |", "|---|---|"]
        return "\n".join(head + rows) if rows else ""


def write_tables(results: Results, page: Path) -> None:
    text = page.read_text()
    for mark, tables in {
        "peers": results.as_markdown(),
        "scores": results.scores_as_markdown(),
    }.items():
        start, end = f"<!-- {mark} -->\n", f"\n<!-- /{mark} -->"
        if tables:
            text = text[: text.index(start) + len(start)] + tables + text[text.index(end) :]
    page.write_text(text)


def write_chart(results: Results, path: Path) -> None:
    """One bar for each run that finished, on a logarithmic axis from 10 ms."""
    colors = {"cp": "#bbb", "onnxmend": "#1a7f37"}
    shapes, y = [], 16
    for name, row in results.models.items():
        shapes.append(f'<text x="8" y="{y + 10}" font-weight="bold">{name}</text>')
        for tool in ["cp", "onnxmend", *results.versions]:
            result = row[tool]
            width = 0 if result.failure else max(1, round(90 * math.log10(result.seconds / 0.01)))
            label = result.failure or f"{result.seconds:.2f} s"
            color = colors.get(tool, "#6e8fb5")
            shapes += [
                f'<rect x="130" y="{y}" width="{width}" height="11" fill="{color}"/>',
                f'<text x="{134 + width}" y="{y + 10}">{tool}: {label}</text>',
            ]
            y += 13
        y += 10
    font = 'font-family="sans-serif" font-size="11"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{y}" {font}>'
    path.write_text(
        "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
    )
