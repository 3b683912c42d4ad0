"""Makes a model smaller while it still shows a fault."""

import copy
from collections.abc import Callable, Iterator

import onnx


def graphs_of(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_of(attribute.g)


def prune(model: onnx.ModelProto) -> onnx.ModelProto:
    while True:
        graphs = list(graphs_of(model.graph))
        read = {name for graph in graphs for node in graph.node for name in node.input}
        read |= {output.name for graph in graphs for output in graph.output}
        dead = [(g, node) for g in graphs for node in g.node if not read.intersection(node.output)]
        if not dead:
            return model
        for graph, node in reversed(dead):
            graph.node.remove(node)


def smaller(model: onnx.ModelProto) -> Iterator[onnx.ModelProto]:
    """With one output less, or with one result replaced by what its node reads."""
    for index in range(len(model.graph.output) if len(model.graph.output) > 1 else 0):
        candidate = copy.deepcopy(model)
        del candidate.graph.output[index]
        yield prune(candidate)
    nodes = [node for graph in graphs_of(model.graph) for node in graph.node]
    inputs = [value.name for value in model.graph.input]
    for node in reversed(nodes):
        stand_ins = [] if node.op_type == "Constant" else [*filter(None, node.input), *inputs]
        for old, new in ((old, new) for old in node.output for new in stand_ins):
            candidate = copy.deepcopy(model)
            for reader in (n for graph in graphs_of(candidate.graph) for n in graph.node):
                reader.input[:] = [new if name == old else name for name in reader.input]
            if sum(len(g.node) for g in graphs_of(prune(candidate).graph)) < len(nodes):
                yield candidate


def shrink(model: onnx.ModelProto, fails: Callable[[onnx.ModelProto], bool]) -> onnx.ModelProto:
    pruned = prune(copy.deepcopy(model))
    model = pruned if fails(pruned) else model
    while better := next(filter(fails, smaller(model)), None):
        model = better
    return model
