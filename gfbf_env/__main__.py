"""`python -m gfbf_env`."""

import sys

from gfbf_env.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
