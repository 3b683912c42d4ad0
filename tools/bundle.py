"""Copies the shared libraries that a binary needs into a folder, and makes it load them from there.

It needs ldd, nm, strip and patchelf 0.18 or later.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

# Every system has these, and a process must have only one of each.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|util|gcc_s))\.so")
PRIVATE = "onnxmend_private_"
HEADER_ONLY = {"cli11", "nlohmann_json"}


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def find_libraries(binary: Path) -> dict[str, Path]:
    listing = run("ldd", binary)
    if missing := re.findall(r"(\S+) => not found", listing):
        raise SystemExit(f"{binary} needs {', '.join(missing)}, which the loader does not find")
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM.match(Path(name).name)}


def defined_symbols(library: Path) -> set[str]:
    rows = (line.split() for line in run("nm", "-D", "--defined-only", library).splitlines())
    # An absolute symbol is the name of a version.
    return {name.partition("@")[0] for _, kind, name in rows if kind != "A"}


def make_private(files: list[Path], libraries: dict[str, Path]) -> None:
    """Renames the libraries and all their symbols. The loader binds by name, so another protobuf,
    ONNX or libstdc++ in the process can then neither replace ours nor be replaced by them."""
    symbols = set().union(*map(defined_symbols, libraries.values()))
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{symbol} {PRIVATE}{symbol}\n" for symbol in sorted(symbols))
        renames.flush()
        for file in files:
            run("patchelf", "--rename-dynamic-symbols", renames.name, file)
            needed = set(run("patchelf", "--print-needed", file).split()) & libraries.keys()
            edits = [word for old in needed for word in ("--replace-needed", old, PRIVATE + old)]
            if edits:
                run("patchelf", *edits, file)
    for name, library in libraries.items():
        run("patchelf", "--set-soname", PRIVATE + name, library)
        library.rename(library.with_name(PRIVATE + name))


def copy_licences(libraries: list[Path], folder: Path) -> None:
    """From the conda packages that the libraries came in. Of any other, it warns."""
    left = {library.resolve() for library in libraries}
    for prefix in {library.parent.parent for library in left}:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_text())
            owned = left & {prefix / name for name in package["files"]}
            if not owned and package["name"] not in HEADER_ONLY:
                continue
            texts = Path(package.get("extracted_package_dir", ""), "info", "licenses")
            if texts.is_dir():
                shutil.copytree(texts, folder / package["name"], dirs_exist_ok=True)
            else:
                (folder / package["name"]).write_text(f"{package['license']}\n")
            left -= owned
    for library in sorted(left):
        print(f"bundle.py: add the licence of {library.name} to {folder} before you publish it")


def bundle(binary: Path, folder: Path, isolate: bool) -> None:
    (folder / "licences").mkdir(parents=True, exist_ok=True)
    libraries = find_libraries(binary)
    copy_licences(list(libraries.values()), folder / "licences")
    copies = {name: shutil.copyfile(path, folder / name) for name, path in libraries.items()}
    files = [binary, *copies.values()]
    for file in files:
        run("strip", "--strip-unneeded", file)
        path = f"$ORIGIN/{os.path.relpath(folder, file.parent)}"
        # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
        run("patchelf", "--force-rpath", "--set-rpath", path, file)
    if isolate:
        make_private(files, copies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--isolate", action="store_true", help="for loading into other programs")
    args = parser.parse_args()
    bundle(args.binary, args.folder, args.isolate)


if __name__ == "__main__":
    main()
