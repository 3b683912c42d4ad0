"""The benchmark's figures, as the manual's tables and chart."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path


@dataclass
class Measurement:
    seconds: float
    megabytes: float
    failure: str = ""
    nodes: int = 0
    latency: float = 0
    right: bool = False
    # Of the best rival: the least, median and greatest ratio of onnxmend's latency to its own.
    race: list[float] | None = None

    def with_probe(self, probe: dict[str, float] | None) -> "Measurement":
        if not probe:
            return self
        return replace(
            self, nodes=int(probe["nodes"]), latency=probe["latency"], right=bool(probe["right"])
        )


Row = dict[str, Measurement]


def describe_result(row: Row, tool: str) -> str:
    result = row[tool]
    if not result.nodes or not row["original"].nodes:
        return "does not run"
    ratio = result.latency / row["original"].latency
    return f"{result.nodes:,} ({ratio:.2f}){'' if result.right else ', differs'}"


@dataclass
class Results:
    versions: dict[str, str]
    cap_in_seconds: float
    models: dict[str, Row] = field(default_factory=dict)
    scores: dict[str, str] = field(default_factory=dict)

    def table(self, title: str, first: str, cell: Callable[[Row, str], str]) -> str:
        tools = [first, "onnxmend", *self.versions]
        lines = [[title, *tools], ["---"] * (len(tools) + 1)]
        for name, row in self.models.items():
            lines.append([name, *(row[tool].failure or cell(row, tool) for tool in tools)])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def races(self) -> str:
        lines = [
            "| Model | Best rival | Our nodes to its | Our latency to its (range) |",
            "|---|---|---|---|",
        ]
        for name, row in self.models.items():
            for peer, result in row.items():
                if result.race:
                    low, median, high = result.race
                    nodes = row["onnxmend"].nodes / result.nodes
                    latency = f"{median:.2f} ({low:.2f} to {high:.2f})"
                    lines.append(f"| {name} | {peer} | {nodes:.2f} | {latency} |")
        return "\n".join(lines)

    def as_markdown(self) -> str:
        parts = [
            ", ".join(f"{peer} {number}" for peer, number in self.versions.items())
            + f", with `--seconds {self.cap_in_seconds:g}`.",
            self.table(
                "Seconds (peak MB)",
                "cp",
                lambda row, tool: f"{row[tool].seconds:.2f} ({row[tool].megabytes:,.0f})",
            ),
            self.table("Nodes (latency against the original's)", "original", describe_result),
            self.races(),
        ]
        if self.scores:
            rows = (f"| {tool} | {score} |" for tool, score in self.scores.items())
            parts.append("\n".join(["| Tool | The corpus, for TensorRT 8.6 |", "|---|---|", *rows]))
        return "\n\n".join(parts)


def write_tables(results: Results, page: Path) -> None:
    block = f"<!-- peers -->\n{results.as_markdown()}\n<!-- /peers -->"
    page.write_text(
        re.sub(r"<!-- peers -->.*<!-- /peers -->", lambda _: block, page.read_text(), flags=re.S)
    )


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
