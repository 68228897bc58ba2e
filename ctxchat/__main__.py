import sys

from ctxchat.cli.main import main

sys.exit(main())
