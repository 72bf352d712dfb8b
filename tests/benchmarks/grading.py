"""Times `schedlab teach grade` on the first lab: python -m tests.benchmarks.grading --help

The baseline is nbgrader's stock executor, one submission after another, each on a new kind
cluster. It needs Docker or Podman.
"""

import argparse
import os
import re
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil

from schedlab_grader.notebooks.source import find_lab
from tests.classroom.courses import Course
from tests.commands import schedlab
from tests.marking.notebooks import answered, half_right

LAB = find_lab("01-taints")


def class_of(size, folder):
    """Solved and half-right notebooks in turn. Returns the course and the marks that are due."""
    course, due = Course.new(folder / "course", LAB.name), {}
    course.nbgrader("generate_assignment")
    released = nbformat.read(course.path("release"), 4)
    solved = answered({key: LAB.solution(key) for key in LAB.exercises}, released)
    for number in range(size):
        student = f"student{number:04}"
        notebook, due[student] = (half_right(LAB, released), 8) if number % 2 else (solved, 17)
        course.hand_in(student, notebook)
    return course, due


class Memory(threading.Thread):
    """Peak resident MiB of the command itself, and of it with its workers and their kernels."""

    def __init__(self, pid):
        super().__init__(daemon=True)
        self._process, self._peaks = psutil.Process(pid), (0, 0)

    def run(self):
        while self._process.is_running():
            with suppress(psutil.Error):
                family = [self._process, *self._process.children(recursive=True)]
                sizes = [process.memory_info().rss / 2**20 for process in family]
                self._peaks = max(self._peaks[0], sizes[0]), max(self._peaks[1], sum(sizes))
            time.sleep(1)

    def take(self):
        peaks, self._peaks = self._peaks, (0, 0)
        return peaks


class Cpu(threading.Thread):
    """CPU seconds of every process that starts from now on, so the machine must be idle."""

    def __init__(self):
        super().__init__(daemon=True)
        self._earlier, self._seen = set(psutil.process_iter()), {}

    def run(self):
        while True:
            for process in set(psutil.process_iter()) - self._earlier:
                with suppress(psutil.Error):
                    found = re.search(r" -m (\S+)|(multiprocessing)", " ".join(process.cmdline()))
                    name = found[found.lastindex] if found else process.name()
                    if process.status() != psutil.STATUS_ZOMBIE:
                        self._seen[process] = name, sum(process.cpu_times()[:2])
            time.sleep(0.1)

    def show(self, size):
        totals = Counter()
        for name, seconds in list(self._seen.values()):
            totals[name] += seconds / size
        for name, seconds in totals.most_common(10):
            print(f"{seconds:5.2f} s of CPU a submission: {name}")


def time_teach_grade(size, jobs, by_tenths, by_process):
    with tempfile.TemporaryDirectory() as folder:
        course, due = class_of(size, Path(folder))
        ends = {round(size * tenth / 10) for tenth in range(1, 11)} if by_tenths else set()
        cpu = Cpu()
        if by_process:
            cpu.start()
        start = last = time.monotonic()
        with course.grading("--backend=embedded", *(["--jobs", jobs] if jobs else [])) as process:
            memory, said = Memory(process.pid), []
            if by_tenths:
                memory.start()
                print("graded  seconds  since last  command MiB  with workers MiB (no clusters)")
            for line in process.stdout:
                said.append(line)
                if (done := re.match(r"(\d+)/\d+ ", line)) and int(done[1]) in ends:
                    now, (own, whole) = time.monotonic(), memory.take()
                    times = f"{now - start:8.1f} {now - last:11.1f}"
                    print(f"{done[1]:>6} {times} {own:12.0f} {whole:17.0f}", flush=True)
                    last = now
            process.wait()
        seconds = time.monotonic() - start
        cpu.show(size)
        wrong = [student for student, score in course.marks().items() if score != due[student]]
        records = course.root / "schedlab-marks" / LAB.name
        assert not wrong, "".join([*said, (records / f"{wrong[0]}.json").read_text()])
        assert "NO SANDBOX" not in "".join(said), "".join(said)
    return seconds / size


def time_stock_nbgrader(size, backend):
    with tempfile.TemporaryDirectory() as folder:
        course, due = class_of(size, Path(folder))
        course.configure(
            "del c.Autograde['exporter_class']",
            f"import os; os.environ['SCHEDLAB_BACKEND'] = {backend!r}",
        )
        start = time.monotonic()
        course.nbgrader("autograde")
        seconds = time.monotonic() - start
        assert course.marks() == due
    return seconds / size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--jobs", help="for teach grade; default: its own")
    parser.add_argument("--baseline", type=int, default=2, help="submissions; 0 for none")
    parser.add_argument("--baseline-backend", default="kind")
    parser.add_argument("--tenths", action="store_true", help="time and memory by tenths")
    parser.add_argument("--by-process", action="store_true", help="where the CPU goes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["SCHEDLAB_HOME"] = home
        for backend in {"embedded", options.baseline_backend if options.baseline else "embedded"}:
            schedlab("install", "--backend", backend)
        ours = time_teach_grade(options.students, options.jobs, options.tenths, options.by_process)
        print(f"teach grade, class of {options.students}: {ours:.2f} s a submission", flush=True)
        if options.baseline:
            stock = time_stock_nbgrader(options.baseline, options.baseline_backend)
            what = f"serial nbgrader, a new {options.baseline_backend} cluster each"
            print(f"{what}, class of {options.baseline}: {stock:.2f} s a submission")
            print(f"ratio: {stock / ours:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
