"""nipype interfaces for niimath and greedy, run in a scratch folder on plain file names."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from typing import Any

os.environ["NIPYPE_NO_ET"] = "1"  # Before the import: nipype otherwise reports its use.

from nipype.interfaces.base import (
    BaseInterfaceInputSpec,
    CommandLine,
    CommandLineInputSpec,
    File,
    SimpleInterface,
    TraitedSpec,
    traits,
)

from boldcast.study.paths import NIIMATH


@contextmanager
def scratch() -> Iterator[None]:
    """The programs split their arguments on spaces, so they never see a user's path."""
    with tempfile.TemporaryDirectory(prefix="boldcast-") as folder, chdir(folder):
        yield


class _NiimathInputs(CommandLineInputSpec):
    in_file = File(exists=True, mandatory=True, argstr="%s -gz 0", position=0)
    operations = traits.Str(mandatory=True, argstr="%s", position=1)
    out_file = File("out.nii", usedefault=True, argstr="%s", position=-1)


class _Written(TraitedSpec):
    out_file = File(exists=True)


class Niimath(CommandLine):
    """A chain of niimath operations on one image."""

    _cmd = "niimath"
    _terminal_output = "allatonce"
    input_spec = _NiimathInputs
    output_spec = _Written

    def __init__(self, **inputs: Any) -> None:
        # The bundled executable, whichever other one is on the user's PATH.
        super().__init__(environ={"PATH": str(NIIMATH.parent), "OMP_NUM_THREADS": "1"}, **inputs)

    def _list_outputs(self) -> dict[str, str]:
        return {"out_file": self.inputs.out_file}


class _GreedyInputs(BaseInterfaceInputSpec):
    fixed = File(exists=True, mandatory=True)
    fixed_mask = File(exists=True, mandatory=True)
    moving = File(exists=True, mandatory=True)
    affine = File(exists=True, mandatory=True)
    options = traits.Str(mandatory=True)


class GreedyWarp(SimpleInterface):
    """greedy's deformable registration, after an affine. One thread keeps it repeatable."""

    input_spec = _GreedyInputs
    output_spec = _Written

    def _run_interface(self, runtime: Any) -> Any:
        from picsl_greedy import Greedy3D

        given = self.inputs
        Greedy3D().execute(
            f"-threads 1 -V 0 -seed 1 -float -wp 0 -i {given.fixed} {given.moving} "
            f"-gm {given.fixed_mask} -it {given.affine} {given.options} -o warp.nii"
        )
        self._results["out_file"] = "warp.nii"
        return runtime
