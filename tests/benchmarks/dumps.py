"""`python -m tests.benchmarks.dumps`: explaining a large dump, against only parsing it.

Each figure is the median of three new processes.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.explain.large_dump import large_dump

TARGETS = [None, "deployment/everywhere", "deployment/big0"]
# CPU time, which other work on the machine disturbs least. VmHWM starts anew with the program.
_MEASURE = """
import gc, json, re, sys, time
import schedlab.explain.dumps, bs4
path, target = sys.argv[1:]
start = time.process_time()
if target == "json.load, no gc":
    gc.disable()
if target.startswith("json.load"):
    json.load(open(path))
else:
    str(schedlab.explain_dump(path, target or None))
seconds = time.process_time() - start
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


def measure(path, target):
    command = [sys.executable, "-c", _MEASURE, path, target or ""]
    runs = [subprocess.check_output(command, text=True).split() for _ in range(3)]
    seconds, peak = (statistics.median(map(float, column)) for column in zip(*runs, strict=True))
    return seconds, peak / 1024


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "dump")
        for nodes in (500, 1000, 2000):
            dump = large_dump(nodes)
            path.write_text(json.dumps(dump))
            pods = sum(item["kind"] == "Pod" for item in dump["items"])
            parsing, peak = measure(path, "json.load")
            print(f"{nodes} nodes, {pods} pods, {path.stat().st_size / 2**20:.0f} MiB")
            print(f"  json.load: {parsing:.2f} s, {peak:.0f} MiB")
            for target in ["json.load, no gc", *TARGETS]:
                seconds, peak = measure(path, target)
                print(f"  {target}: {seconds:.2f} s, {seconds / parsing:.1f} times, {peak:.0f} MiB")
            if nodes == 1000:
                path.write_text(yaml.dump(dump, Dumper=_Dumper))
                seconds, peak = measure(path, None)
                print(f"  as YAML: {seconds:.2f} s, {seconds / parsing:.1f} times, {peak:.0f} MiB")


if __name__ == "__main__":
    main()
