from bioskel.cli import main

raise SystemExit(main())
