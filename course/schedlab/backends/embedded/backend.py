"""Starts etcd, the API server, the scheduler, the controller manager and the node agent."""

import json
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from schedlab.api import Api, Refused, Transport, paths
from schedlab.backends import access, audit
from schedlab.backends.embedded import flags
from schedlab.backends.embedded.credentials import write_credentials
from schedlab.backends.home import Home
from schedlab.backends.ledger import Ledger
from schedlab.backends.programs import tools
from schedlab.errors import ClusterError
from schedlab.files import write_atomic
from schedlab.kubelet import endpoint
from schedlab.kubelet.agent import Agent
from schedlab.polling import poll
from schedlab.rules.kinds import KINDS
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import Obj

_START_SECONDS = 120
_PORT_ATTEMPTS = 5
# It sleeps for a second before it begins. We use that second to start the scheduler and nodes.
_SLOW_HOOK = "poststarthook/scheduling/bootstrap-system-priority-classes"

# Stands in for the DaemonSets of a real cluster, so that a drain meets one on every node.
_DAEMON_SET: Obj = {
    "metadata": {"name": "kube-proxy", "labels": {"k8s-app": "kube-proxy"}},
    "spec": {
        "selector": {"matchLabels": {"k8s-app": "kube-proxy"}},
        "template": {
            "metadata": {"labels": {"k8s-app": "kube-proxy"}},
            "spec": {
                "hostNetwork": True,
                "priorityClassName": "system-node-critical",
                "tolerations": [{"operator": "Exists"}],
                "containers": [
                    {
                        "name": "kube-proxy",
                        "image": PAUSE_IMAGE,
                        "resources": {"requests": {"cpu": "100m", "memory": "50Mi"}},
                    }
                ],
            },
        },
    },
}


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class EmbeddedBackend:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self._home, self._ledger = home, ledger
        self._started: set[str] = set()
        self.server = self.token = ""

    def start(self, step: Callable[[str], None]) -> Api:
        folder = self._home.run
        step("Starting etcd and the API server")
        self._run("etcd", flags.ETCD)
        self.token = write_credentials(folder)
        self._await("etcd", (folder / flags.ETCD_SOCKET).exists)
        api = self._start_api_server()

        step("Starting the scheduler and the controllers")
        kubeconfig = access.kubeconfig_text(self._home, self.server, self.token)
        write_atomic(folder / flags.KUBECONFIG, kubeconfig)
        write_atomic(folder / flags.SCHEDULER_CONFIG_FILE, json.dumps(flags.SCHEDULER_CONFIG))
        self._run("kube-scheduler", flags.SCHEDULER)
        self._await("kube-apiserver", lambda: api.find(f"{paths.NAMESPACES}/kube-node-lease"))
        port = endpoint.serve(folder / "ca.crt", folder / "server.key")
        Agent(api, port, lambda: self._home.spec().node_names).start()
        # Made here, or the DaemonSet's first pods would be refused and wait out a back-off.
        self._await("kube-apiserver", lambda: _add_account(api, "kube-system"))
        api.post(paths.within(KINDS["DaemonSet"].path, "kube-system"), _DAEMON_SET)
        # Last: it would ask whether the API server is ready only once a second.
        self._await("kube-apiserver", api.is_ready)
        self._run("kube-controller-manager", flags.CONTROLLER_MANAGER)
        return api

    def check(self) -> None:
        for name in sorted(self._started):
            self._ledger.check(name)

    def _start_api_server(self) -> Api:
        options = dict(flags.API_SERVER)
        write_atomic(self._home.run / flags.AUDIT_POLICY_FILE, json.dumps(audit.policy()))
        if self._ledger.entries.get("temporary"):  # It may serve a sandboxed submission.
            write_atomic(self._home.run / flags.NO_EGRESS_FILE, json.dumps(flags.NO_EGRESS))
            options["egress-selector-config-file"] = flags.NO_EGRESS_FILE
        for attempts_left in reversed(range(_PORT_ATTEMPTS)):
            port = _free_port()
            self.server = f"https://127.0.0.1:{port}"
            api = Api(Transport(self.server, self.token, self._home.tls_files()).send)
            self._run("kube-apiserver", options | {"secure-port": str(port)})
            try:
                self._await("kube-apiserver", partial(api.is_ready, apart_from=_SLOW_HOOK))
                break
            except ClusterError as error:
                # Another program can take the port between our choosing it and its use.
                if not attempts_left or "address already in use" not in str(error):
                    raise
                self._home.log("kube-apiserver").unlink()
        return api

    def _run(self, name: str, options: dict[str, str]) -> None:
        # Few inherited variables: ETCD_* would clash with flags, and a proxy has no business here.
        variables = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self._home.run)}
        if os.uname().machine != "x86_64":  # For an etcd 3.4 in SCHEDLAB_BIN.
            variables["ETCD_UNSUPPORTED_ARCH"] = "arm64"
        if self._ledger.entries.get("temporary"):
            variables |= flags.FRUGAL
        variables |= {name: os.environ[name] for name in flags.FRUGAL if name in os.environ}
        arguments = [f"--{flag}={value}" for flag, value in options.items()]
        self._ledger.spawn(name, [tools.program(name), *arguments], variables)
        self._started.add(name)

    def _await(self, name: str, is_ready: Callable[[], object]) -> None:
        def ready() -> object:
            self.check()
            return is_ready()

        if not poll(ready, _START_SECONDS, slowest=0.025):
            tail = self._ledger.log_tail(name)
            raise ClusterError(f"{name} was not ready after {_START_SECONDS} s. {tail}")


def _add_account(api: Api, namespace: str) -> bool:
    accounts = f"{paths.NAMESPACES}/{namespace}/serviceaccounts"
    with suppress(Refused):
        api.post(accounts, {"metadata": {"name": "default"}})
    return api.find(f"{accounts}/default") is not None
