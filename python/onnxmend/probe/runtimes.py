"""The two ways to reach a runtime. Both keep it in another process, where it may crash or hang."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..adapters import _serve

Inputs = dict[str, Any]
SECONDS_TO_START = 300


class ProbeError(Exception):
    """The runtime cannot be probed at all."""


@dataclass(frozen=True)
class Answer:
    # Why it did not load or run the model.
    refusal: str | None = None
    # For each sample. None if the runtime only builds.
    outputs: list[list[Any]] | None = None
    has_hung: bool = False


class Runtime(Protocol):
    def attempt(self, model: Path, samples: list[Inputs], seconds: float) -> Answer: ...
    def close(self) -> None: ...


def _kill(process: "subprocess.Popen[bytes] | None") -> None:
    """With all that it has started."""
    if process:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _end_of(status: int) -> str:
    return f"crashes ({signal.strsignal(-status)})" if status < 0 else f"exits with {status}"


class Adapter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._process: subprocess.Popen[bytes] | None = None

    def attempt(self, model: Path, samples: list[Inputs], seconds: float) -> Answer:
        is_fresh = self._process is None
        process = self._process or self._start()
        self._channel.settimeout(seconds)
        try:
            return self._converse(model, samples)
        except TimeoutError:
            self.close()
            return Answer("hangs", has_hung=True)
        except (EOFError, ConnectionError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
            self.close()
        # An earlier model may have damaged the process.
        if not is_fresh:
            return self.attempt(model, samples, seconds)
        return Answer(_end_of(process.returncode))

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            _kill(process)
            self._channel.close()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._channel, theirs = socket.socketpair()
        with theirs:
            process = self._process = subprocess.Popen(
                [sys.executable, _serve.__file__, self._path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._channel.settimeout(SECONDS_TO_START)
        try:
            fault = _serve.receive(self._channel)[0].get("error")
        except (EOFError, OSError):
            fault = "it crashed or hung while it was imported"
        if fault:
            self.close()
            raise ProbeError(f"cannot use the adapter '{self._path}': {fault}")
        return process

    def _converse(self, model: Path, samples: list[Inputs]) -> Answer:
        _serve.send(self._channel, {"load": str(model)}, [])
        head, _ = _serve.receive(self._channel)
        if not head.get("runs"):
            return Answer(head.get("error"))
        outputs = []
        for inputs in samples:
            _serve.send(self._channel, {}, inputs.items())
            head, tensors = _serve.receive(self._channel)
            if "error" in head:
                return Answer(head["error"])
            outputs.append([array for _, array in tensors])
        return Answer(outputs=outputs)


class Command:
    def __init__(self, words: list[str]) -> None:
        self._words = words
        self._process: subprocess.Popen[bytes] | None = None

    def attempt(self, model: Path, samples: list[Inputs], seconds: float) -> Answer:
        words = [word.replace("{model}", str(model)) for word in self._words]
        with tempfile.TemporaryFile() as printed:
            try:
                self._process = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=printed,
                    stderr=printed,
                    start_new_session=True,
                )
                status = self._process.wait(seconds)
            except OSError as error:
                raise ProbeError(f"cannot run '{words[0]}': {error.strerror}") from error
            except subprocess.TimeoutExpired:
                return Answer("hangs", has_hung=True)
            finally:
                self.close()
            printed.seek(max(0, printed.tell() - 4096))
            lines = printed.read().decode(errors="replace").strip().splitlines()
        if status == 0:
            return Answer()
        return Answer(lines[-1] if lines and status > 0 else _end_of(status))

    def close(self) -> None:
        process, self._process = self._process, None
        _kill(process)
