"""The package as it is installed: its command, and its neighbours in one process."""

import importlib.util
import itertools
import subprocess
import sys
from pathlib import Path

import pytest

import onnxmend

NEIGHBOURS = [name for name in ("onnx", "onnxruntime", "torch") if importlib.util.find_spec(name)]
USE_ALL = """
model = onnxmend.fix(onnx.load(sys.argv[1])).model
onnx.checker.check_model(model, full_check=True)
onnxruntime.InferenceSession(model.SerializeToString())
assert "torch" not in sys.modules or torch.ones(2).sum() == 2
"""


def command(*arguments):
    words = [sys.executable, "-m", "onnxmend", *arguments]
    return subprocess.run(words, capture_output=True, text=True)


def test_the_command_repairs_and_verifies(elu, detector, tmp_path):
    assert command("--version").stdout == f"onnxmend {onnxmend.__version__}\n"
    assert command("check", detector).returncode == 1
    assert command("fix", "missing.onnx", "-o", tmp_path / "out.onnx").returncode == 2
    (tmp_path / "elu.onnx").write_bytes(elu.SerializeToString())
    assert command("fix", tmp_path / "elu.onnx", "-o", tmp_path / "out.onnx").returncode == 0
    verified = command("verify", tmp_path / "out.onnx", tmp_path / "out.onnx")
    assert verified.returncode == 0, verified.stderr


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["onnxmend", *NEIGHBOURS])), ids="-".join
)
def test_any_import_order(order, detector):
    code = f"import sys, {', '.join(order)}{USE_ALL}"
    done = subprocess.run([sys.executable, "-c", code, detector], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_it_needs_only_its_own_libraries_and_the_systems():
    package = Path(onnxmend.__file__).parent
    listing = subprocess.check_output(["ldd", onnxmend._core.__file__], text=True)
    foreign = [
        line.split()[0]
        for line in listing.splitlines()
        if "=>" in line and str(package) not in line
    ]
    system = ("libc.", "libm.", "libdl.", "librt.", "libpthread.", "libgcc_s.")
    assert [name for name in foreign if not name.startswith(system)] == []
    assert not list(package.rglob("libonnxruntime*"))
    assert (package / "py.typed").exists()


def test_importing_it_imports_nothing_large():
    code = "import sys, onnxmend.testing; print({'numpy', 'onnx', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("onnxmend f", {"fix"}),
        ("onnxmend fix --ta", {"--target"}),
        ("onnxmend verify --ta", set()),
        ("onnxmend fix in.onnx --target tensorrt-8.6", {"tensorrt-8.6"}),
        ("onnxmend check --skip lower-f", {"lower-foreign"}),
        ("onnxmend fix --roi-align ", {"aligned", "unaligned"}),
        # As bash splits --flag=value.
        ("onnxmend fix --roi-align =", {"aligned", "unaligned"}),
        ("onnxmend fix --roi-align = un", {"unaligned"}),
        ("onnxmend fix -o ", set()),
    ],
)
def test_bash_completion(line, offered):
    words = " ".join(f"'{word}'" for word in line.split(" "))
    script = f"""{command("completion", "bash").stdout}
        COMP_WORDS=({words}) COMP_CWORD={line.count(" ")}; _onnxmend; echo "${{COMPREPLY[@]}}" """
    assert set(subprocess.check_output(["bash", "-c", script], text=True).split()) == offered
