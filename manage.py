#!/usr/bin/env python
from autonomy_site.cli import main

if __name__ == "__main__":
    main()
