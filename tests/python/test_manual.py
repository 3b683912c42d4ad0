"""Runs the manual's snippets, and follows its links.

sh, console, indented  `onnxmend` lines run among the files that `folder` prepares, and must print
                       what a console block shows; "..." skips. Lines that build or install are too
                       slow for that: what they name must exist.
python                 runs, and so do the tests that it defines. What needs torch must be an
                       excerpt of docs/pytorch.md, which tests/torch runs.
c, cpp, cmake          an excerpt of a file that is built from examples/ or tests/install/.
onnx                   a function for --define.
text                   a model, which is saved under its graph's name.
profile                an excerpt of a profile in examples/ or lib/profiles/.
diff                   a pass's model before and after.
"""

import argparse
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx.parser
import pytest

import onnxmend
from onnxmend.testing import assert_rewrites_to

ROOT = Path(__file__).resolve().parents[2]
# ctest installs the package into BUILD/site.
BUILD = Path(onnxmend.__file__).parents[2]
TORCH_PAGE = ROOT / "docs/pytorch.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])
HEADER = '<ir_version: 8, opset_import: ["": 17]>'
BLOCK = re.compile(
    r"^ *```(?P<kind>\w*)\n(?P<fenced>(?s:.*?))^ *```$|(?<=\n\n)(?P<indented>(?: {4}.*\n)+)", re.M
)


@dataclass(frozen=True)
class Block:
    kind: str
    text: str
    line: int
    heading: str


def name_of(page):
    return str(page.relative_to(ROOT))


def read_blocks(page):
    text = page.read_text()
    for match in BLOCK.finditer(text):
        above = text[: match.start()]
        heading = ["", *re.findall(r"^## (.*)", above, re.M)][-1]
        kind = "sh" if match["indented"] else match["kind"]
        body = match["indented"] or match["fenced"]
        is_drawing = kind in ("sh", "text") and "─" in body
        if not is_drawing:
            yield Block(kind, body, above.count("\n") + 1, heading)


def read_prose(page):
    return BLOCK.sub("", page.read_text())


@functools.cache
def output_of(*arguments):
    return subprocess.check_output([sys.executable, "-m", "onnxmend", *arguments], text=True)


def words_in(text):
    return set(re.findall(r"[\w-]+", text))


@functools.cache
def cmake_options():
    files = [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*.cmake"), *ROOT.glob("python/*.cmake")]
    return set(re.findall(r"^option\((\w+)", "".join(map(Path.read_text, files)), re.M))


@pytest.fixture
def folder(tmp_path, monkeypatch, detector, parse):
    """The working directory, with the files that the snippets name."""
    monkeypatch.chdir(tmp_path)
    for name in ("detector", "faster_rcnn", "model"):
        shutil.copy(detector, f"{name}.onnx")
    for name in ("before", "in"):
        onnx.save(parse("same = Cast <to = 1> (x)  y = Relu (same)"), f"{name}.onnx")
    for name in ("after", "relu"):
        onnx.save(parse("y = Relu (x)"), f"{name}.onnx")
    Path("yolo.onnx").write_text("""<ir_version: 8, opset_import: ["": 17, "TRT": 1]>
        g (float[1, n, 4] boxes, float[1, n, 80] scores) => (int32[1, 1] count)
        { count, kept, best, classes = TRT.EfficientNMS_TRT (boxes, scores) }""")
    shutil.copytree(ROOT / "tests/data/faster_rcnn/0", "test_data")
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy(ROOT / "examples/board.profile", "npu.profile")
    shutil.copytree(ROOT / "examples/define", ".", dirs_exist_ok=True)


def run_command(line, shown):
    program = [sys.executable, "-m", "onnxmend"]
    if "--plugin" in line:
        if not (BUILD / "examples/libacme.so").exists():
            pytest.skip("the package lies outside a build, which has the example plugins")
        for plugin in ("libacme.so", "libboard.so"):
            shutil.copy(BUILD / "examples" / plugin, ".")
    script = f'onnxmend() {{ {shlex.join(program)} "$@"; }}; set -o pipefail; {line}'
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    allowed = (0, 1) if line.startswith(("onnxmend check", "onnxmend diff")) else (0,)
    assert done.returncode in allowed and not done.stderr, f"{line}\n{done.stdout}{done.stderr}"
    if shown:
        rows = [
            r"(?:.*\n)*?"
            if row.strip() == "..."
            else re.escape(row).replace(r"\.\.\.", ".*") + "\n"
            for row in shown
        ]
        assert re.fullmatch("".join(rows), done.stdout), f"{line} printed:\n{done.stdout}"


def probe_help():
    return subprocess.check_output([sys.executable, "-m", "onnxmend.probe", "--help"], text=True)


def check_dev(words):
    usage = (ROOT / "dev").read_text().split("TEXT")[1]
    assert words[0] == "help" or re.search(rf"^  {re.escape(words[0])}\s", usage, re.M)
    if words[0] == "exec":
        check_slow_command(words[1:])


def check_slow_command(words):
    program, *arguments = words
    for option in re.findall(r"(?:-D|cmake\.define\.)(\w+)=", " ".join(arguments)):
        assert option in cmake_options() | {"BUILD_SHARED_LIBS", "CMAKE_PREFIX_PATH"}
    if "=" in program:
        variable, value = program.split("=")
        assert {variable, value} <= words_in((ROOT / "dev").read_text())
        check_slow_command(arguments)
    elif program == "./dev":
        check_dev(arguments)
    elif words[:3] == ["python", "-m", "onnxmend.probe"]:
        assert {word for word in arguments[2:] if word.startswith("--")} <= words_in(probe_help())
    elif program == "python":
        assert (ROOT / arguments[0]).is_file()
    elif program == "pip":
        assert arguments[0] in ("install", "wheel")
        checkout = re.fullmatch(r"\.(?:\[(.*)\])?", arguments[1])
        assert checkout, "the package is installed from a checkout"
        for extra in re.findall(r"\w+", checkout[1] or ""):
            assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text()
    elif program == "apt":
        script = (ROOT / "tests/install/debian").read_text()
        tested = re.search(r"^packages=\((.*?)\)", script, re.M | re.S)[1].split()
        assert set(arguments) == {"install", *tested} - {"ninja-build", "clang"}
    else:
        assert program in ("cmake", "cpack"), "no rule checks this program"
        # The options of cmake --build and --install are not in its --help.
        known = words_in(subprocess.check_output([program, "--help"], text=True))
        flags = {word for word in arguments if word.startswith("--")}
        assert flags <= known | {"--parallel", "--prefix"}


def run_shell(block):
    text = re.sub(r"\\\n *", "", block.text).replace("build/release/onnxmend fix", "onnxmend fix")
    if block.kind == "console":
        assert text.startswith("$ ")
        steps = [step.strip().split("\n") for step in re.split(r"^\$ ", text, flags=re.M)[1:]]
    else:
        steps = [[line.strip()] for line in text.splitlines()]
    for line, *shown in steps:
        if re.match(r"(source <\()?onnxmend ", line):
            run_command(line, shown)
        elif words := shlex.split(line, comments=True):
            assert not shown, "the output of a slow command cannot be checked"
            check_slow_command(words)


def check_excerpt(block, files):
    def flat(text):
        return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"

    assert any(flat(block.text) in flat(file.read_text()) for file in files), "not an excerpt"


def run_python(block, scope):
    if "torch" in words_in(block.text):
        return check_excerpt(block, [TORCH_PAGE])
    exec(block.text, scope)
    for name in [name for name in scope if name.startswith("test_")]:
        scope.pop(name)()


def run_definition(block):
    function = onnx.parser.parse_function(block.text)
    attributes = ", ".join(f"{name} = 2.0" for name in function.attribute)
    call = f"{function.domain}.{function.name} <{attributes}> (x)"
    model = f"""<ir_version: 8, opset_import: ["": 17, "{function.domain}": 1]>
        g (float[n] x) => (float[n] y) {{ y = {call} }}"""
    Path("definition.onnxtxt").write_text(block.text)
    assert not onnxmend.fix(model.encode(), define="definition.onnxtxt").report.blockers


def read_flags(flags):
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS, allow_abbrev=False)
    for flag in ("--target", "--assume", "--roi-align", "--input-shape"):
        parser.add_argument(flag)
    for flag in ("--fixed-size", "--float16", "--free-batch", "--fuse"):
        parser.add_argument(flag, action="store_true")
    options = vars(parser.parse_args(flags.split()))
    if "input_shape" in options:
        name, sizes = options.pop("input_shape").split("=")
        options["input_shapes"] = {name: sizes.split("x")}
    return options


def declarations(model):
    opset = [entry.version for entry in model.opset_import if not entry.domain]
    return opset, list(model.graph.input), list(model.graph.output), len(model.functions)


def run_pass_example(block):
    lines = block.text.splitlines()
    options = read_flags(lines.pop(0)[2:] if lines[0].startswith(" #") else "")

    def side(without):
        text = "\n".join(line[1:] for line in lines if line[0] != without)
        return text if text.startswith("<") else HEADER + text

    before, after = onnx.parser.parse_model(side("+")), side("-")
    assert_rewrites_to(before, after, **options)
    result = onnxmend.fix(before, **options)
    assert not result.report.blockers
    assert declarations(result.model) == declarations(onnx.parser.parse_model(after))

    if block.heading not in {change.pass_name for change in result.report.changes}:
        # A pass that only declares leaves no line in the report, so it must act on its own.
        alone = onnxmend.fix(before, passes=block.heading, **options).model
        assert declarations(alone) != declarations(before)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("page", [page for page in PAGES if page != TORCH_PAGE], ids=name_of)
def test_snippets(page):
    scope = {}
    patterns = {"c": "*.c", "cpp": "*.cc", "cmake": "CMakeLists.txt", "profile": "*.profile"}
    for block in read_blocks(page):
        print(f"{name_of(page)}:{block.line}")
        if block.kind in ("sh", "console"):
            run_shell(block)
        elif block.kind == "python":
            run_python(block, scope)
        elif block.kind == "onnx":
            run_definition(block)
        elif block.kind == "text":
            model = onnx.parser.parse_model(HEADER + block.text)
            onnx.save(model, f"{model.graph.name}.onnx")
        elif block.kind == "diff":
            run_pass_example(block)
        else:
            assert block.kind in patterns, "no rule checks this kind of block"
            folders = [ROOT / "examples", ROOT / "tests/install", ROOT / "lib/profiles"]
            check_excerpt(block, [f for top in folders for f in top.rglob(patterns[block.kind])])


def test_every_pass_has_an_example():
    passes = [line.split()[0] for line in output_of("passes").splitlines()]
    assert [block.heading for block in read_blocks(ROOT / "docs/pass-examples.md")] == passes


@pytest.mark.parametrize(
    ("section", "target"),
    [
        ("ONNX Runtime", "onnxruntime"),
        ("TensorRT", "tensorrt"),
        ("OpenVINO", "openvino"),
        ("ONNX's checker", "onnxruntime"),
    ],
)
def test_quoted_errors_are_those_of_the_rules(section, target):
    text = (ROOT / "docs/errors.md").read_text().split(f"\n## {section}\n")[1].split("\n## ")[0]
    quoted = re.findall(r"`(.*?)`", "".join(re.findall(r"^\|(.*?)\|", text, re.M)))
    rules = [row.split("|") for row in output_of("targets", target).splitlines() if "| `" in row]
    assert quoted
    assert [part for part in quoted if not any(part in rule[4] for rule in rules)] == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_names_in_the_prose_exist(page):
    helps = "".join(output_of(name, "--help") for name in ("fix", "show", "verify", "reduce"))
    helps += probe_help() if page.name == "adding-a-runtime.md" else ""
    for code in re.findall(r"`(.*?)`", read_prose(page), re.S):
        if code.startswith("./dev ") and code != "./dev exec":
            check_dev(code.split()[1:])
        elif code.startswith("--") and page.name != "benchmarks.md":
            flag, *values = code.split()
            assert {flag, *(values if flag == "--assume" else [])} - {"NAME"} <= words_in(helps)


def test_the_cmake_options_are_all_listed():
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("cpp.md", "python.md"))
    listed = re.findall(r"^\| `(ONNXMEND_\w+)`", pages, re.M)
    assert set(listed) <= cmake_options() <= words_in(pages)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for link in re.findall(r"\]\(([^\s):]+)\)", re.sub(r"`[^`]*`", "", read_prose(page))):
        path, _, anchor = link.partition("#")
        target = Path(os.path.normpath(page.parent / path)) if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
