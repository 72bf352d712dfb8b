"""Creates the kind cluster, silences its nodes on request, and notices when one has stopped."""

import json
import logging
import os
import re
import sys
import time
from base64 import b64decode
from collections.abc import Callable

import yaml

from schedlab.api import Api, Mirror, Transport, paths
from schedlab.backends import baseline
from schedlab.backends.home import Home
from schedlab.backends.kind import config, engine
from schedlab.backends.ledger import Ledger
from schedlab.backends.pod_limit import PodLimiter
from schedlab.backends.protocol import SCHEDULER_FLAGS, scheduler_file
from schedlab.backends.schedulers import OwnSchedulers
from schedlab.errors import ClusterError
from schedlab.files import write_atomic
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import CONTROL_PLANE, HOSTNAME, SILENT
from schedlab.rules.objects import Obj, annotations_of, name_of

# The first start also pulls the node image, of about 1 GB.
_CREATE_SECONDS = 900
_READY_SECONDS = 180
_CHECK_EVERY_SECONDS = 3
_CONFIG, _KUBECONFIG = "kind.json", "kind.conf"
# Runs the control plane's own kube-scheduler again, until the end of this script's input.
_SECOND_SCHEDULER = """
printf %s "$1" >/tmp/own-scheduler.json; shift
exec 3<&0; (read _ <&3; kill -9 $$) >/dev/null 2>&1 &
exec /proc/$(pgrep -ox kube-scheduler)/exe --config=/tmp/own-scheduler.json --secure-port=0 "$@"
"""

log = logging.getLogger(__name__)


class KindBackend:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self._home, self._ledger = home, ledger
        self._name = f"schedlab-{ledger.entries['id']}"
        self._engine = engine.working_engine()
        self._spec = home.spec()
        self._containers = engine.container_names(self._name, self._spec)
        self._paused: set[str] = set()
        self._checked_at = 0.0
        self._schedulers: OwnSchedulers | None = None
        self.server = self.token = ""

    def start(self, step: Callable[[str], None]) -> None:
        # pytest-kind would adopt a cluster of the same name, and we would then delete it.
        if engine.containers(self._engine, self._name, stopped_too=True):
            raise ClusterError(f"A kind cluster called {self._name} exists already. Try again.")
        self._ledger.note(kind={"engine": self._engine, "name": self._name})
        self._create(step)
        api = self._api = self._read_kubeconfig()
        # Add-ons stay off the workers, where they would sway scores and be drained.
        home_node = {"spec": {"template": {"spec": {"nodeSelector": {HOSTNAME: CONTROL_PLANE}}}}}
        for deployment in api.items(KINDS["Deployment"].path):
            api.patch(paths.of(deployment), home_node)
        Mirror(api, paths.NODES, self._node_changed).start()
        step("Waiting for the nodes")

        def obstacle() -> str:
            self.check()
            return baseline.unready(api, self._spec.node_names)

        if not poll(lambda: not obstacle(), _READY_SECONDS):
            raise ClusterError(f"After {_READY_SECONDS} s, {obstacle()}.")

    def finish(self) -> None:
        baseline.write(self._home, baseline.capture(self._api))
        limiter = PodLimiter(self._api, self._spec)
        limiter.start()
        Mirror(self._api, paths.PODS, limiter.pod_changed).start()
        self._home.log("kube-scheduler").touch()  # A sandbox links to it before it is written.
        self._schedulers = OwnSchedulers(self._api, self._ledger, self._run_scheduler)
        self._schedulers.start()

    def _run_scheduler(self, name: str, configuration: Obj) -> None:
        text = scheduler_file(configuration, "/etc/kubernetes/scheduler.conf")
        inside = [self._engine, "exec", "--interactive", self._containers[CONTROL_PLANE]]
        flags = [f"--{flag}={value}" for flag, value in SCHEDULER_FLAGS.items()]
        command = [*inside, "sh", "-c", _SECOND_SCHEDULER, "sh", text, *flags]
        self._ledger.spawn(
            name, command, os.environ, log_name="kube-scheduler", ends_with_input=True
        )

    def check(self) -> None:
        if self._schedulers:
            self._schedulers.check()
        if time.monotonic() - self._checked_at < _CHECK_EVERY_SECONDS:
            return
        self._checked_at = time.monotonic()
        alive = engine.containers(self._engine, self._name)
        for node, container in self._containers.items():
            # Podman does not list a paused container as running.
            if container not in alive and node not in self._paused:
                raise ClusterError(f"The container of {node} ({container}) is no longer running.")

    def _create(self, step: Callable[[str], None]) -> None:
        write_atomic(self._home.run / _CONFIG, json.dumps(config.cluster_config(self._spec)))
        image = os.environ.get("SCHEDLAB_KIND_IMAGE") or config.IMAGE
        command = [sys.executable, "-P", "-m", "schedlab.backends.kind.create"]
        variables = {"KIND_EXPERIMENTAL_PROVIDER": self._engine, "KUBECONFIG": _KUBECONFIG}
        child = self._ledger.spawn(
            "kind",
            [*command, self._name, image, _CONFIG, _KUBECONFIG],
            os.environ | variables,
            # It must stay findable, so that its own children can be ended with it.
            dies_with_us=False,
        )
        shown: list[str] = []

        def has_finished() -> bool:
            output = self._home.log("kind").read_text(errors="replace")
            for title in re.findall(r"• ([A-Za-z -]+)", output)[len(shown) :]:
                shown.append(title)
                step(title.strip())
            return child.poll() is not None

        if not poll(has_finished, _CREATE_SECONDS):
            tail = self._ledger.log_tail("kind")
            raise ClusterError(f"kind had not finished after {_CREATE_SECONDS} s. {tail}")
        if child.returncode:
            output = self._home.log("kind").read_text(errors="replace")
            kept = self._home.kind_failure_file
            write_atomic(kept, output)
            cause = "".join(f"{line[:500]}\n" for line in re.findall(r"(?m)^ERROR.*", output)[:1])
            tail = self._ledger.log_tail("kind")
            raise ClusterError(f"kind failed. {cause}{tail}\nAll of its output is in {kept}.")

    def _read_kubeconfig(self) -> Api:
        written = yaml.safe_load((self._home.run / _KUBECONFIG).read_text())
        fields = written["clusters"][0]["cluster"] | written["users"][0]["user"]
        for name, field in (
            ("ca.crt", "certificate-authority-data"),
            ("client.crt", "client-certificate-data"),
            ("client.key", "client-key-data"),
        ):
            write_atomic(self._home.run / name, b64decode(fields[field]).decode())
        self.server = fields["server"]
        return Api(Transport(self.server, self.token, self._home.tls_files()).send)

    def _node_changed(self, change: str, node: Obj) -> None:
        """Freeze a silenced node's container, kubelet and all, and thaw it afterwards."""
        name = name_of(node)
        silent = SILENT in annotations_of(node) and change != "DELETED"
        if name not in self._spec.worker_names or silent == (name in self._paused):
            return
        self._paused.add(name)
        try:
            engine.run(self._engine, "pause" if silent else "unpause", self._containers[name])
        except ClusterError:
            log.exception("Could not pause or resume %s", name)
        if not silent:
            self._paused.discard(name)
