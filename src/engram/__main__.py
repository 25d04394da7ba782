from engram.interfaces.cli.main import main

raise SystemExit(main())
