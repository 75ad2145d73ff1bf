"""Build hook that puts the niimath executable and its licence in Boldcast's wheel.

niimath publishes no wheel past Python 3.13, and its source build clones zlib-ng, so pip cannot
install it from a package index. The executable in its 3.13 wheel does not link to Python.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

WHEEL_PYTHON_VERSION = "3.13"
PACKAGE_DIRECTORY = "boldcast/bin"


class NiimathBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        scratch_directory = Path(self._scratch.name)
        wheel = download_wheel(Path(self.root, "resources", "niimath.txt"), scratch_directory)
        # An editable installation imports the package from the checkout.
        is_editable = version == "editable"
        output_directory = (
            Path(self.root, "src", PACKAGE_DIRECTORY) if is_editable else scratch_directory / "bin"
        )
        extract_executable(wheel, output_directory)
        if not is_editable:
            build_data["force_include"][str(output_directory)] = PACKAGE_DIRECTORY
            build_data["tag"] = f"py3-none-{wheel.stem.rpartition('-')[2].partition('.')[0]}"
            build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def download_wheel(requirements: Path, output_directory: Path) -> Path:
    """Download this platform's wheel through pip's configured index, and verify its hash."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--require-hashes"]
    command += ["--only-binary", ":all:", "--python-version", WHEEL_PYTHON_VERSION]
    command += ["--requirement", str(requirements), "--dest", str(output_directory)]
    subprocess.run(command, check=True)
    (wheel,) = output_directory.glob("*.whl")
    return wheel


def extract_executable(wheel: Path, output_directory: Path) -> None:
    output_directory.mkdir(exist_ok=True)
    with ZipFile(wheel) as archive:
        (licence,) = (name for name in archive.namelist() if name.endswith("/LICENSE"))
        (output_directory / "LICENSE").write_bytes(archive.read(licence))
        (output_directory / "niimath").write_bytes(archive.read("niimath/bin/niimath"))
    (output_directory / "niimath").chmod(0o755)
