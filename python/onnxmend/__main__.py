"""The `onnxmend` command."""

import importlib.util
import os
import signal
import sys
from pathlib import Path

from . import _core


def _use_the_onnxruntime_package() -> None:
    """Its library is found without importing it, which takes longer than a repair."""
    package = importlib.util.find_spec("onnxruntime")
    for folder in (package and package.submodule_search_locations) or []:
        for library in Path(folder, "capi").glob("libonnxruntime.so*"):
            os.environ.setdefault("ONNXMEND_ONNXRUNTIME", str(library))


def main() -> int:
    # Python would hold Ctrl-C back until the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _use_the_onnxruntime_package()
    os.environ.setdefault("ONNXMEND_PYTHON", sys.executable)
    return _core.run_command([os.fsencode(argument) for argument in sys.argv])


if __name__ == "__main__":
    sys.exit(main())
