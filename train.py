"""The same program as `bioskel train`."""

import sys

from bioskel.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
