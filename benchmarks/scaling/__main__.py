"""Time skspk through each of its interfaces, on small, large and oddly shaped inputs.

Each section runs in a process of its own. Exits with 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict

from benchmarks.common import (
    hardware,
    markdown_table,
)
from benchmarks.scaling.engine import (
    cluster,
    command_line,
    error_rates,
    growth,
    large_ubm,
    latency,
    search,
    t_norm,
)
from benchmarks.scaling.estimators import estimators
from benchmarks.scaling.timing import (
    python,
)
from benchmarks.scaling.verifier import conversations, network, start_up, verifier

SECTIONS = {
    section.__name__: section
    for section in (
        command_line,
        search,
        t_norm,
        verifier,
        latency,
        start_up,
        network,
        conversations,
        large_ubm,
        growth,
        error_rates,
        cluster,
        estimators,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    names, tables = parser.parse_args().sections, defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            module = SECTIONS[name].__module__
            code = f"import json, {module} as s\nfor row in s.{name}(): print(json.dumps(row))"
            header = (
                ("Estimator", "Fit, ms", "Use, ms")
                if name == "estimators"
                else ("Job", "Measured", "Target")
            )
            start = time.perf_counter()
            lines = python(code, SKSPK_SCRATCH=scratch).splitlines()
            tables[header] += (rows := list(map(json.loads, lines)))
            print(f"{name}, {time.perf_counter() - start:.0f} s:", *rows, sep="\n", file=sys.stderr)
    for header, rows in tables.items():
        print(markdown_table(header, rows), end="\n\n")
    print(hardware())
    return int(any("missed" in cells[-1] for rows in tables.values() for cells in rows))


if __name__ == "__main__":
    sys.exit(main())
