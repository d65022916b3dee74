"""`python -m wdc`."""

from wdc.cli.main import main

raise SystemExit(main())
