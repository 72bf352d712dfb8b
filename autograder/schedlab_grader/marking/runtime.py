"""One submission's cluster and kernel. Either is replaced when the student has broken it."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from nbformat import NotebookNode

from schedlab.backends import lifecycle
from schedlab.backends.choice import PROGRAMS, choose_backend
from schedlab.backends.home import Home
from schedlab.backends.limits import Limits
from schedlab.backends.programs import tools
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import ClusterError, InputError, SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.session import Session
from schedlab_grader.marking.marks import Job
from schedlab_grader.notebooks.build import opening_code
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.practice.grader_requests import Serve
from schedlab_grader.sandbox.choice import choose_sandbox
from schedlab_grader.sandbox.cleaning import Outputs
from schedlab_grader.sandbox.kept_files import close_folders
from schedlab_grader.sandbox.kernel import CellFailure, Kernel
from schedlab_grader.sandbox.kernel_process import START_SECONDS
from schedlab_grader.sandbox.nono.command import Nono
from schedlab_grader.sandbox.settings import MIB
from schedlab_grader.sandbox.workspace import Workspace

_KERNEL_MAIN = "__import__('importlib').import_module('schedlab_grader.sandbox.kernel_main')"


class Runtime:
    def __init__(
        self, folder: Path, job: Job, exercises: Mapping[str, Exercise], spec: ClusterSpec
    ) -> None:
        settings, hidden = job.settings, job.hidden
        self._home, self._settings = Home(folder), settings
        self._opening = opening_code(Notebook(job.master).lab, spec)
        self._spec = spec.on(choose_backend(settings.backend))
        self._offers_fixes = job.paper is None or job.paper.live_checks
        self.cluster = Cluster(self._home)
        self.session = Session(exercises, self.cluster)
        self._workspace = Workspace(folder / "workspace", hidden, 2 * settings.submission_mib)
        self._sandbox = job.sandbox or choose_sandbox().sandbox
        self._limits = Limits(settings.cluster_memory_mib, settings.cluster_disk_mib)
        self._kernel: Kernel | None = None
        self._folders: list[int] = []
        self._outputs = Outputs()
        # Each cell so far, and whether it ran without harm.
        self._history: list[tuple[str, bool]] = []
        self._lacks_values = self._is_bloated = False

    def open(self, files: Mapping[str, bytes]) -> None:
        tools.install(PROGRAMS[self._spec.backend])
        self._workspace.create(files)
        if not self._offers_fixes:
            self._workspace.home.exam_file.touch()
        self._start(with_new_cluster=True)

    def close(self) -> None:
        try:
            self.session.close()
            self._stop_kernel()
        finally:
            self._keep([])
            lifecycle.down(self._home)
            self._workspace.empty()

    def require_within_limits(self) -> None:
        """Give up on a submission that has overloaded its cluster.

        Load builds up from one exercise to the next, so no single one can be blamed and given 0.
        """
        if overload := self._home.overload():
            raise InputError(
                f"The load that this student's code put on its cluster stopped it. {overload} "
                "Look in the notebook for what makes so many or such large objects. To allow "
                "them, raise c.Marking.cluster_memory_mib or c.Marking.cluster_disk_mib."
            )

    def lacks_tmp(self) -> bool:
        """Say whether the kernel is kept from /tmp, as it is where it cannot have its own."""
        return isinstance(self._sandbox, Nono)

    def replace_cluster(self) -> None:
        self.require_within_limits()
        self._start(with_new_cluster=True)

    def set_scene(self, exercise: Exercise) -> Attempt:
        """Start the exercise on a sound kernel and cluster, whatever earlier cells did."""
        if self._is_bloated:
            self._stop_kernel()
        try:
            return self._set_scene(exercise)
        except SchedlabError:
            self.replace_cluster()
            return self._set_scene(exercise)

    def run(
        self, code: str, serve: Serve, *, is_secret: bool
    ) -> tuple[list[NotebookNode], CellFailure | None]:
        kernel = self._living_kernel()
        seconds = self._settings.cell_seconds
        failure = kernel.run(code, seconds, self._outputs, history=not is_secret, serve=serve)
        self.require_within_limits()
        is_bloated = kernel.process.usage()[0] > self._settings.memory_mib * MIB / 2
        if not is_secret:
            self._history.append((code, not failure and not is_bloated))
        self._is_bloated |= is_bloated
        if failure and failure.is_fatal:
            self._stop_kernel()
        return self._outputs.of_cell, failure

    def _set_scene(self, exercise: Exercise) -> Attempt:
        self._living_kernel()
        if self._lacks_values:
            # These may change the cluster, which is harmless only now, just before a reset.
            self._replay(with_calls=True)
            self._lacks_values = False
        self._begin_exercise()
        return self.session.start(exercise.id)

    def _begin_exercise(self) -> None:
        code, seconds = f"{_KERNEL_MAIN}.begin_exercise()", self._settings.cell_seconds
        if self._living_kernel().run(code, seconds, Outputs(), history=False):
            self._stop_kernel()
            self._living_kernel().run(code, seconds, Outputs(), history=False)

    def _living_kernel(self) -> Kernel:
        if not (self._kernel and self._kernel.process.is_alive()):
            self._start(with_new_cluster=False)
        assert self._kernel is not None
        return self._kernel

    def _start(self, *, with_new_cluster: bool) -> None:
        self._stop_kernel()
        self._kernel = Kernel(self._workspace, self._settings, self._sandbox, self._folders)
        if with_new_cluster:
            lifecycle.down(self._home)
            lifecycle.up(self._home, self._spec, temporary=True, limits=self._limits)
            self._workspace.copy_access_to(self._home)
            self._server = urlsplit(self._home.state()["server"])
        try:
            self._kernel.connect((str(self._server.hostname), int(self._server.port or 443)))
        finally:
            if self._kernel.process.folders:
                self._keep(self._kernel.process.folders)
        outputs = Outputs()
        self._kernel.run(self._opening, START_SECONDS, outputs, history=False)
        for output in outputs.of_cell:
            if output.output_type == "error":
                raise ClusterError(f"The lab's first cell failed. {output.ename}: {output.evalue}")
        self._is_bloated, self._lacks_values = False, bool(self._history)
        if self._history:
            self._replay(with_calls=False)

    def _replay(self, *, with_calls: bool) -> None:
        assert self._kernel is not None
        code = f"{_KERNEL_MAIN}.replay({self._history!r}, {with_calls})"
        if self._kernel.run(code, self._settings.cell_seconds, Outputs(), history=False):
            # The harm was in a definition, or needed several cells. Do with less.
            had_values = any(was_harmless for _, was_harmless in self._history)
            self._history = [(source, False) for source, _ in self._history] if had_values else []
            self._start(with_new_cluster=False)

    def _keep(self, folders: list[int]) -> None:
        close_folders(self._folders)
        self._folders = folders

    def _stop_kernel(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            kernel.stop()
