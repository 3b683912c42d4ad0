"""Creates the conda environment with py-rattler, on machines that have no conda client.

Usage: create_env.py ENVIRONMENT_YML PREFIX
"""

import asyncio
import sys
from pathlib import Path

import rattler
import yaml


def to_match_spec(dependency: str) -> str:
    """Rattler does not read conda's shorthand NAME=VERSION=BUILD."""
    name, *rest = dependency.split("=")
    return " ".join([name, *(f"{version}.*" for version in rest[:1]), *rest[1:]])


async def create(description: Path, prefix: Path) -> None:
    environment = yaml.safe_load(description.read_text())
    records = await rattler.solve(
        environment["channels"],
        [to_match_spec(dependency) for dependency in environment["dependencies"]],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2]).absolute()))
