#!/usr/bin/env python
"""The same as the installed `stepwell` command."""

from config.cli import main

if __name__ == "__main__":
    main()
