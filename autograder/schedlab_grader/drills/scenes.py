"""Sets a drill's scene in one process, and judges it in another."""

import secrets
from dataclasses import replace
from itertools import chain
from pathlib import Path

from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.cli.output import say
from schedlab.errors import ClusterError, InputError
from schedlab.files import write_atomic
from schedlab.kube.cluster import Cluster
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.banner import Banner, show_banner
from schedlab_grader.drills.kept_work import KeptWork
from schedlab_grader.drills.record import DrillRun, Record
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.journal import Journal
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.notebooks.source import LabSource, all_topics


class SceneLost(ClusterError):
    """The scene that was set is gone, so there can be no verdict."""


class Scenes:
    def __init__(self, home: Home, record: Record) -> None:
        self._home, self._record = home, record

    def topic(self, run: DrillRun) -> LabSource:
        topic = all_topics(Path(self._record.folder)).get(run.topic)
        if topic is None or run.drill not in topic.declared.exercises:
            raise InputError(f"The drill {run.drill} is no longer there. Start another.")
        return topic

    def set(self, exercise: Exercise, heading: str, kept: KeptWork | None = None) -> Snapshot:
        """Set the scene. A mock exam gives `kept`, whose work is put back if there is any."""
        home, record = self._home, self._record
        if not home.is_running():
            say("Starting the practice cluster ...")
        # A change to or from simulated nodes is no news, since any drill clears the cluster.
        is_routine = home.is_running() and home.spec().node_names == exercise.spec.node_names
        lifecycle.up(home, exercise.spec, say=(lambda news: None) if is_routine else say)
        cluster = Cluster(home)
        if kept and kept.exists():
            home.forget_scene()
            kept.put_back()
            scene = cluster.snapshot()
        else:
            with Attempt(exercise, cluster) as attempt:
                scene = attempt.before
        record.scene, record.cluster = secrets.token_hex(8), str(home.state().get("id"))
        write_atomic(home.scene_file, record.scene)
        Journal(home, record.scene).start(scene)
        if kept:
            home.exam_file.touch()
        show_banner(home, Banner(heading, exercise.title, detail="The scene is set."))
        return scene

    def keep(self, kept: KeptWork) -> None:
        journal = Journal(self._home, self._record.scene)
        scene, earlier = kept.story(journal.scene())
        kept.save(scene, earlier + journal.news())

    def why_lost(self) -> str:
        """Return why the cluster no longer holds the scene, or ""."""
        home = self._home
        if not home.is_running():
            return "The cluster has stopped, and the scene went with it."
        if home.state().get("id") != self._record.cluster:
            return "The cluster has restarted, and the scene went with the old one."
        if not self._record.scene or not home.holds_scene(self._record.scene):
            return "A reset, or a lab's set-up cell, has cleared the scene."
        return ""

    def judge(self, exercise: Exercise, kept: KeptWork | None = None) -> Result:
        """Judge the scene, as unanswered if nothing changed. Raise SceneLost for no verdict."""
        if lost := self.why_lost():
            raise SceneLost(lost, "")
        cluster, journal = Cluster(self._home), Journal(self._home, self._record.scene)
        before, earlier = kept.story(journal.scene()) if kept else (journal.scene(), [])
        unread = iter(earlier)
        attempt = Attempt(exercise, cluster, (before, lambda: chain(unread, journal.news())))
        result = attempt.judge()
        if lost := self.why_lost():
            raise SceneLost(lost, "")
        if result.outcome is Outcome.UNJUDGED:
            raise SceneLost(" ".join(result.notes), "")
        if not result.score and result.snapshot and attempt.is_as_set(result.snapshot):
            result = replace(result, outcome=Outcome.UNANSWERED)
        return replace(result, notes=[])  # They speak of a lab's cells.
