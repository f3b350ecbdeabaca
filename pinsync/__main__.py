from pinsync.cli.main import main

raise SystemExit(main())
