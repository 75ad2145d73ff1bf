# The programs of `engine: afni-ants`, for `--sdm conda`. AFNI pins this environment to Python 3.13,
# so the jobs run under the Python that Boldcast is installed in.
channels:
  - conda-forge
dependencies:
  - afni=25.0.00
  - ants=2.6.5
