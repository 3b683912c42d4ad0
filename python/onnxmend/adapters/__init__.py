"""Real runtimes, each in the form that `--adapter` and `--runtime` take from anyone.

An adapter is a file that defines `load(path)`. It returns a function from a dict of NumPy inputs to
a list of outputs, or None if the runtime only builds. An exception is a refusal.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem.replace("_", "-") for path in FOLDER.glob("[a-z]*.py"))


def find(name_or_path: str) -> Path:
    """The file of a built-in adapter, or the given one."""
    if name_or_path.lower() in NAMES:
        return FOLDER / f"{name_or_path.lower().replace('-', '_')}.py"
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no adapter '{name_or_path}'; give a Python file, or {', '.join(NAMES)}"
        )
    return path.resolve()
