"""The file to give `spark-submit`. It takes the arguments of `footfall`."""

import sys

if __name__ == "__main__":
    # This folder's modules are not top-level ones.
    sys.path.pop(0)
    from footfall_jobs.cli import main

    main()
