"""Runs a job in a conda environment, on the Boldcast that planned it: PACKAGE RECORD [CORES].

Only that one package is taken from outside the environment. PYTHONPATH would bring its neighbours.
"""

import runpy
import sys
from importlib.util import module_from_spec, spec_from_file_location

spec = spec_from_file_location("boldcast", f"{sys.argv.pop(1)}/__init__.py")
sys.modules["boldcast"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["boldcast"])
runpy.run_module("boldcast.stages", run_name="__main__")
