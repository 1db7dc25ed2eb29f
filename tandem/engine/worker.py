"""The parent of Spark's Python workers, in place of `pyspark.daemon`.

Spark puts pyspark's zip first on a worker's path. Python keeps no bytecode for a zip, so every worker would compile
pyspark anew, which takes seconds. Where the installed pyspark is the one that made the zip, use it instead.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    homes = [Path(entry, "pyspark") for entry in sys.path if Path(entry, "pyspark", "jars").is_dir()]
    sys.path[:] = [entry for entry in sys.path if not any(Path(entry).is_relative_to(home) for home in homes)]

    from pyspark.daemon import manager

    manager()
