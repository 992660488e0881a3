"""For `torchrun -m siamfda_train`."""

import sys

from siamfda_train.cli import main

if __name__ == "__main__":
    sys.exit(main())
