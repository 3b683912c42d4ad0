"""Asserts for pytest and unittest. A failure names the node and says why."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._api import AnyModel, Comparing, check, load, verify
from ._options import Options, Shapes, to_json
from ._runtime import open_session

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["assert_no_blockers", "assert_no_operator", "assert_rewrites_to", "assert_same_outputs"]
# pytest shows the caller's line instead of ours.
__tracebackhide__ = True


def assert_no_blockers(model: AnyModel, **options: Unpack[Options]) -> None:
    """The model as it stands has no known blocker for the `target`. Warnings pass."""
    report = check(model, **options)
    if report.blockers:
        raise AssertionError(f"the model has blockers for {report.target}:\n{report}")


def assert_no_operator(model: AnyModel, name: str) -> None:
    """`name` is an op_type in any domain, or qualified: "mmcv::MMCVRoiAlign", "aten::elu"."""
    loaded = load(model)
    if meant := loaded.correct_operator_name(name):
        raise AssertionError(f"there is no operator {name}; did you mean {meant}?")
    if nodes := loaded.find_nodes(name):
        raise AssertionError("\n".join(f"{name} is node '{node}'" for node in nodes))


def assert_same_outputs(
    model: AnyModel,
    reference: AnyModel,
    *,
    input_shapes: Shapes | None = None,
    **how: Unpack[Comparing],
) -> None:
    """In ONNX Runtime, as `onnxmend.verify` compares them. A verdict of "cannot tell" fails."""
    verification = verify(reference, model, input_shapes=input_shapes, **how)
    if not verification:
        raise AssertionError(f"the model does not give the reference's outputs:\n{verification}")


def assert_rewrites_to(model: AnyModel, text: str, **options: Unpack[Options]) -> None:
    """Repairing the model gives the graph that `text` holds in ONNX's text syntax. Names, declared
    types, the order of nodes and the form of constants play no part."""
    mended = load(model)
    mended.mend(to_json(options), open_session, [])
    if difference := mended.find_difference(load(text.encode())):
        raise AssertionError(f"{difference}, in\n{mended.show()}")
