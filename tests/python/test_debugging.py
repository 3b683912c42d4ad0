import numpy as np
import onnx
import pytest

import onnxmend

THREE_NODES = "a = Neg (x)  b = Softplus (a)  y = Cos (b)"


def refuse_softplus(path):
    found = any(node.op_type == "Softplus" for node in onnx.load(path).graph.node)
    return "no Softplus" if found else None


def test_the_answer_of_reduce_becomes_a_fix(parse):
    model = parse(THREE_NODES)
    small = onnxmend.reduce(model, test=refuse_softplus)
    assert [node.op_type for node in small.model.graph.node] == ["Softplus"]
    assert small.workaround.endswith("--avoid Softplus")
    diff = onnxmend.diff(model, onnxmend.fix(model, avoid="Softplus").model)
    assert not diff.same and "Softplus: 1 -> 0" in diff.operators


def test_an_interruption_keeps_the_best_so_far(parse, tmp_path):
    def interrupted(path):
        if (tmp_path / "small.onnx").exists():
            raise KeyboardInterrupt
        return refuse_softplus(path)

    with pytest.raises(KeyboardInterrupt):
        onnxmend.reduce(parse(THREE_NODES), tmp_path / "small.onnx", test=interrupted)
    assert len(onnx.load(tmp_path / "small.onnx").graph.node) == 2


def test_reduce_finds_the_node_that_an_adapter_miscomputes(parse, tmp_path):
    (tmp_path / "npu.py").write_text("""
import onnx, onnx.reference
def load(path):
    model = onnx.load(path)
    for node in model.graph.node:
        node.op_type = "Relu" if node.op_type == "Softplus" else node.op_type
    return lambda feeds: onnx.reference.ReferenceEvaluator(model).run(None, feeds)
""")
    small = onnxmend.reduce(parse(THREE_NODES), runtime=tmp_path / "npu.py")
    assert small.nodes_after == 1 and "other values" in small.failure


def test_edits_are_keywords_and_are_verified(parse):
    model = parse("a = Mul (x, k)  y = Neg (a)", "(float[1, 2] x, float[2] k) => (float[1, 2] y)")
    edits = {"input_values": {"k": np.float32([2, 3])}, "rename": {"a": "z"}, "to_values": "a"}
    sample = {"inputs": {"x": np.ones((3, 2), "f")}, "expect": {"z": np.float32([[2, 3]] * 3)}}
    assert onnxmend.fix(model, free_batch=True, **edits, **sample).verification
