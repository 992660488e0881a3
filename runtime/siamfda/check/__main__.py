"""For `python -m siamfda.check`, which needs no install."""

import sys

from siamfda.check.cli import main

if __name__ == "__main__":
    sys.exit(main())
