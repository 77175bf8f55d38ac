"""`python -m sv_gmm`."""

import sys

from sv_gmm.cli import main

if __name__ == "__main__":
    sys.exit(main())
