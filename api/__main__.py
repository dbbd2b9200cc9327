"""`python -m topyro`."""

from topyro.cli import main

if __name__ == "__main__":
    main()
