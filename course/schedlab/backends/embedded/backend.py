"""Starts etcd, the API server, the scheduler, the controller manager and the node agent."""

import json
import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from schedlab.api import Api, Mirror, Transport, paths
from schedlab.backends import access, audit, baseline
from schedlab.backends.embedded import etcd, flags, shelf
from schedlab.backends.embedded.credentials import write_credentials
from schedlab.backends.embedded.objects import starting_objects
from schedlab.backends.embedded.revisions import write_revisions
from schedlab.backends.home import Home
from schedlab.backends.ledger import Ledger
from schedlab.backends.pod_limit import PodLimiter
from schedlab.backends.programs import tools
from schedlab.backends.protocol import scheduler_file
from schedlab.backends.schedulers import OwnSchedulers
from schedlab.errors import ClusterError, SchedlabError
from schedlab.files import write_atomic
from schedlab.kubelet import endpoint
from schedlab.kubelet.agent import Agent
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS, kind_of
from schedlab.rules.layout import COPY_STATE
from schedlab.rules.objects import Obj, annotations_of, name_of

_START_SECONDS = 300
_PORT_ATTEMPTS = 5
_SLOW_LOOK_SECONDS = 0.06
# The API server logs this once it listens. Requests then wait there until it serves, so the
# scheduler can start beside it.
_HAS_ITS_PORT = "Using reconciler"
_UNDECODABLE = re.compile(
    r"unexpected ListAndWatch error: failed to list \S+ (.*(?:json|parsing|quantit).*?); rei"
)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class EmbeddedBackend:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self._home, self._ledger, self._spec = home, ledger, home.spec(with_objects=True)
        self._started: set[str] = set()
        self._reset_is_asked = threading.Event()
        self._written: list[Obj] = []
        self._kinds: set[str] = set()
        self.server = self.token = ""

    def start(self, step: Callable[[str], None]) -> None:
        folder = self._home.run
        step("Starting etcd and the API server")
        self._run("etcd", flags.ETCD)
        self.token = write_credentials(folder)
        write_atomic(folder / flags.AUDIT_POLICY_FILE, json.dumps(audit.policy()))
        nobody = self._write_kubeconfig("nobody.conf", "https://127.0.0.1:0", "none")
        write_atomic(folder / flags.AUTHORIZATION_FILE, json.dumps(flags.authorization(nobody)))
        write_atomic(folder / flags.NO_EGRESS_FILE, json.dumps(flags.NO_EGRESS))
        self._kubelet_port = endpoint.serve(folder / "ca.crt", folder / "server.key")
        self._await("etcd", (folder / flags.ETCD_SOCKET).exists)
        for attempts_left in reversed(range(_PORT_ATTEMPTS)):
            try:
                self._start_api_server(_free_port())
                break
            except ClusterError as error:
                # Another program can take the port between our choosing it and its use.
                if not attempts_left or "address already in use" not in str(error):
                    raise
        step("Starting the scheduler and the nodes")
        self._start_nodes()
        audit.start_here(self._home, self._kinds)

    def _start_controllers(self) -> None:
        # Any sooner, and the controller manager would sleep for a second between its tries.
        is_ready = partial(self._api.is_ready, for_controllers=True)
        self._await("kube-apiserver", is_ready, _SLOW_LOOK_SECONDS)
        if self._spec.is_copy:
            write_revisions(self._api)
        self._run("kube-controller-manager", flags.CONTROLLER_MANAGER)

    def finish(self) -> None:
        self._start_controllers()
        self._await("kube-apiserver", partial(self._api.find, baseline.LAST_OF_THE_SERVERS))
        baseline.write(self._home, baseline.of_list(self._api, self._written))
        if self._spec.is_copy:
            ready = {"metadata": {"annotations": {COPY_STATE: "ready"}}}
            self._api.patch(f"{paths.NAMESPACES}/kube-system", ready)

    def check(self) -> None:
        self._check_programs()
        self._schedulers.check()
        if self._reset_is_asked.is_set():
            self._start_over()
            self.finish()
        if (request := self._home.run / shelf.SAVE).exists():
            write_atomic(Path(request.read_text()), etcd.dump())
            request.unlink()
        if (request := self._home.run / shelf.LOAD).exists():
            self._start_over(Path(request.read_text()).read_text())
            self._start_controllers()
            # The audit log knows nothing of these objects, so a reset has to look everywhere.
            self._home.audit_position_file.unlink(missing_ok=True)
            request.unlink()

    def _start_over(self, dumped: str = "") -> None:
        """Replace every object. Through the API, the controllers would fight each pod's return."""
        for follower in self._followers:
            follower.stop()
        self._reset_is_asked.clear()
        for name in self._started - {"etcd"}:
            self._ledger.end(name)
        self._started = {"etcd"}
        etcd.erase()
        if dumped:
            etcd.restore(dumped)
        self._start_api_server(int(self.server.rpartition(":")[2]))
        self._start_nodes()

    def _write_objects(self) -> None:
        def note(obj: Obj) -> Obj:
            self._kinds.add(kind_of(obj).plural)
            # A copy's workloads are for its exercises to change, as a scene's are.
            if (
                not (kind_of(obj).namespaced and self._spec.is_copy)
                or obj["kind"] == "ServiceAccount"
            ):
                self._written.append(obj)
            return obj

        self._written = []
        etcd.write(map(note, starting_objects(self._spec, self._kubelet_port)))

    def _start_api_server(self, port: int) -> None:
        options = flags.API_SERVER | {"secure-port": str(port)}
        # A temporary cluster may serve a sandboxed submission.
        if self._ledger.entries.get("temporary") or self._spec.is_copy:
            options["egress-selector-config-file"] = flags.NO_EGRESS_FILE
        self._home.log("kube-apiserver").unlink(missing_ok=True)
        # The server reads many objects faster in one listing, but a few need not hold it up.
        if self._spec.is_copy:
            self._write_objects()
        self._run("kube-apiserver", options)
        if not self._written:
            self._write_objects()
        self.server = f"https://127.0.0.1:{port}"
        self._api = Api(Transport(self.server, self.token, self._home.tls_files()).send)
        self._write_kubeconfig(flags.KUBECONFIG, self.server, self.token)
        token = self.token + flags.CONTROLLERS
        self._write_kubeconfig(flags.CONTROLLERS_KUBECONFIG, self.server, token)
        self._await("kube-apiserver", lambda: _HAS_ITS_PORT in self._server_log())

    def _write_kubeconfig(self, name: str, server: str, token: str) -> str:
        write_atomic(self._home.run / name, access.kubeconfig_text(self._home, server, token))
        return str(self._home.run / name)

    def _server_log(self) -> str:
        return self._home.log("kube-apiserver").read_text(errors="replace")

    def _start_nodes(self) -> None:
        is_watched = not self._ledger.entries.get("unwatched")
        spec = self._spec
        profiles = [one | {"schedulerName": name} for name, one in spec.profiles.items()]
        self._run_scheduler("kube-scheduler", {"profiles": profiles})
        self._started.add("kube-scheduler")
        self._schedulers = OwnSchedulers(self._api, self._ledger, self._run_scheduler)
        limiter = PodLimiter(self._api, spec)
        # A resize changes the nodes, but a copy is never resized.
        has_kubelet = spec.has_kubelet if spec.is_copy else self._has_kubelet
        agent = Agent(self._api, has_kubelet, limiter.pod_changed, has_events=is_watched)
        namespaces = Mirror(self._api, paths.NAMESPACES, self._namespace_changed)
        self._followers = (limiter, agent, namespaces, self._schedulers)
        for follower in self._followers:
            follower.start()
        self._await("kube-apiserver", self._serves)
        self._await("the node agent", lambda: agent.is_following)

    def _has_kubelet(self, node: str) -> bool:
        return self._home.spec().has_kubelet(node)

    def _serves(self) -> bool:
        if self._spec.blueprint and (found := _UNDECODABLE.search(self._server_log())):
            raise ClusterError(
                f"Kubernetes cannot read one of the objects: {found[1][:300]}. "
                "If the dump was edited, make it again with kubectl get."
            )
        return self._api.is_ready()

    def _namespace_changed(self, change: str, namespace: Obj) -> None:
        if self._spec.is_copy and annotations_of(namespace).get(COPY_STATE) == "reset":
            self._reset_is_asked.set()
        # Pods need this account, and its controller starts a moment after `up` has returned.
        if change == "ADDED" and name_of(namespace) not in map(name_of, self._written):
            accounts = paths.within(KINDS["ServiceAccount"].path, name_of(namespace))
            with suppress(SchedlabError):
                self._api.post(accounts, {"metadata": {"name": "default"}})

    def _run_scheduler(self, name: str, configuration: Obj) -> None:
        # A student's schedulers start one at a time, so they can share a file.
        file = "scheduler.json" if name == "kube-scheduler" else "own-scheduler.json"
        write_atomic(self._home.run / file, scheduler_file(configuration, flags.KUBECONFIG))
        quiet = flags.NO_SCORES if self._ledger.entries.get("unwatched") else {}
        self._spawn(name, "kube-scheduler", flags.SCHEDULER | quiet | {"config": file})

    def _run(self, name: str, options: dict[str, str]) -> None:
        self._spawn(name, name, options)
        self._started.add(name)

    def _spawn(self, name: str, program: str, options: dict[str, str]) -> None:
        # Few inherited variables: ETCD_* would clash with flags, and a proxy has no business here.
        variables = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self._home.run)}
        if os.uname().machine != "x86_64":  # For an etcd 3.4 in SCHEDLAB_BIN.
            variables["ETCD_UNSUPPORTED_ARCH"] = "arm64"
        if self._spec.is_copy:
            variables |= flags.collector_of_copy(self._spec.memory_mib)
        elif self._ledger.entries.get("temporary"):
            variables |= flags.FRUGAL
        elif name == "kube-apiserver":
            variables |= flags.QUICK_START
        variables |= {name: os.environ[name] for name in flags.FRUGAL if name in os.environ}
        arguments = [f"--{flag}={value}" for flag, value in options.items()]
        self._ledger.spawn(name, [tools.program(program), *arguments], variables, log_name=program)

    def _check_programs(self) -> None:
        for name in sorted(self._started):
            self._ledger.check(name)

    def _await(self, name: str, is_ready: Callable[[], object], pause: float = 0.01) -> None:
        def ready() -> object:
            self._check_programs()
            return is_ready()

        if not poll(ready, _START_SECONDS, slowest=pause):
            tail = self._ledger.log_tail(name if name in self._started else "supervisor")
            raise ClusterError(f"After {_START_SECONDS} s, {name} was not ready. {tail}")
