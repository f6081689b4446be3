import sys
from pathlib import Path

from cosim.cli import main

# As under the `cosim` command, a file in the current folder must not hide a package, here or in a worker.
if not sys.flags.safe_path and Path(sys.path[0]) != Path(__file__).parents[1]:
    del sys.path[0]
main()
