"""Times everything that needs no real data: python -m bench

Each benchmark runs in a process of its own, and can be run alone as python -m bench.NAME.
"""

import subprocess
import sys

from bench.timing import argument_parser

BENCHMARKS = ("start_up", "kernel", "end_to_end", "scale", "llm_speed", "features")

if __name__ == "__main__":
    argument_parser(__doc__).parse_args()
    for name in BENCHMARKS:
        print(f"\n## bench.{name}", flush=True)
        subprocess.run([sys.executable, "-m", f"bench.{name}", *sys.argv[1:]], check=True)
