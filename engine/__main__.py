import sys

from copb.cli.main import main

sys.exit(main())
