"""The file to give `spark-submit`. It takes the arguments of `footfall`."""

import runpy
import sys

if __name__ == "__main__":
    # This folder's packages are not top-level ones.
    sys.path.pop(0)
    runpy.run_module("footfall_jobs.cli")
