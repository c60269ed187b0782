"""`python -m footfall_jobs.cli`, for an environment whose scripts aren't on PATH."""

from . import main

main(prog_name="footfall")
