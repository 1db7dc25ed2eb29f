"""`python -m tandem`, and the script to give to `spark-submit`."""

from tandem.cli import main

if __name__ == "__main__":
    main()
