"""How each control-plane program is run. Paths are relative to the cluster's private folder."""

from schedlab.backends import audit
from schedlab.backends.protocol import CONTROLLER_FLAGS, SCHEDULER_FLAGS

# etcd reads a socket's name as host:port. On a TCP port, any user could own the cluster.
ETCD_SOCKET = "etcd.sock:1"
_PEER = "unix://etcd-peer.sock:1"
ETCD_BATCH = 500
# The programs' own kubeconfig: students may edit theirs.
KUBECONFIG = "control-plane.conf"
AUTHORIZATION_FILE = "authorization.json"
# The controller manager's user. Its token is the student's, followed by this.
CONTROLLERS = "controllers"
CONTROLLERS_KUBECONFIG = "controllers.conf"
AUDIT_POLICY_FILE = "audit-policy.json"

# Temporary clusters run several at a time, so CPU time is what limits them. Go spends a quarter
# of it on handing work between threads and on collecting garbage.
FRUGAL = {"GOMAXPROCS": "1", "GOGC": "200"}
# For the API server, this spends some 40 MiB to start a twentieth sooner.
QUICK_START = {"GOGC": "175"}


def collector_of_copy(memory_mib: int) -> dict[str, str]:
    """A small copy spends memory to save time, and a large one does the opposite."""
    return {"GOGC": "300" if memory_mib < 1200 else "60"}


# These suit both etcd 3.4 and 3.5.
ETCD = {
    "data-dir": "etcd",
    "listen-client-urls": f"unix://{ETCD_SOCKET}",
    "advertise-client-urls": f"unix://{ETCD_SOCKET}",
    "listen-peer-urls": _PEER,
    "initial-advertise-peer-urls": _PEER,
    "initial-cluster": f"default={_PEER}",
    "heartbeat-interval": "40",
    "election-timeout": "200",  # Its one election ends before the API server connects.
    "unsafe-no-fsync": "true",  # The data is thrown away, so it need not survive a crash.
    "snapshot-count": "2000",  # Bounds the log that etcd keeps in memory.
    "enable-grpc-gateway": "true",  # The starting objects are written as JSON.
    "max-txn-ops": str(ETCD_BATCH),
    "logger": "zap",
    "log-level": "warn",
}

API_SERVER = {
    "etcd-servers": f"unix://{ETCD_SOCKET}",
    "etcd-compaction-interval": "30s",
    "etcd-count-metric-poll-period": "0",  # Only metrics use the counts.
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "cert-dir": ".",
    "tls-cert-file": "ca.crt",
    "tls-private-key-file": "server.key",
    "token-auth-file": "tokens.csv",
    "anonymous-auth": "false",
    "authorization-config": AUTHORIZATION_FILE,
    "service-account-key-file": "accounts.key",
    "service-account-signing-key-file": "accounts.key",
    "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
    "service-cluster-ip-range": "10.96.0.0/16",
    "kubelet-preferred-address-types": "InternalIP",
    "allow-privileged": "true",
    "enable-priority-and-fairness": "false",
    "profiling": "false",
    # With this on, `kubectl exec` shows "unknown error" in place of the node agent's answer.
    "feature-gates": "TranslateStreamCloseWebsocketRequests=false",
    "delete-collection-workers": "8",
    "audit-policy-file": AUDIT_POLICY_FILE,
    "audit-log-mode": "blocking-strict",
    "audit-log-path": "audit.log",
    "audit-log-maxsize": str(2 * audit.MAX_MIB),
    "audit-log-maxbackup": "1",
}


def authorization(nobody: str) -> dict[str, object]:
    """Allow everything, except that the controller manager reads a single PersistentVolume.

    It does so before it reclaims one, and would then delete a hostPath volume's folder from this
    machine. Only a webhook can refuse, so `nobody` is the kubeconfig of one that is not there.
    """
    asks = "request.resourceAttributes"
    refused = (
        f"request.user == '{CONTROLLERS}' && has({asks}) && {asks}.verb == 'get' "
        f"&& {asks}.resource == 'persistentvolumes'"
    )
    webhook = {
        "timeout": "1ms",
        "failurePolicy": "Deny",
        "subjectAccessReviewVersion": "v1",
        "matchConditionSubjectAccessReviewVersion": "v1",
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": nobody},
        "matchConditions": [{"expression": refused}],
    }
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Webhook", "name": "keep-folders", "webhook": webhook},
            {"type": "AlwaysAllow", "name": "alwaysallow"},
        ],
    }


# With webhooks and proxies, a client can make the API server call any address. This sends all
# such calls to a socket that does not exist.
NO_EGRESS_FILE = "no-egress.json"
_NOWHERE = {
    "proxyProtocol": "HTTPConnect",
    "transport": {"uds": {"udsName": "this-cluster-makes-no-calls"}},
}
NO_EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [
        {"name": to, "connection": _NOWHERE} for to in ("cluster", "controlplane")
    ],
}

SCHEDULER = SCHEDULER_FLAGS | {"secure-port": "0"}
NO_SCORES = {"vmodule": SCHEDULER_FLAGS["vmodule"].partition(",")[2]}

_CONTROLLERS = (
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbage-collector",
    "job",
    "namespace",
    "node-lifecycle",
    "persistentvolume-binder",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
    "replicaset",
    "replicationcontroller",
    "resourceclaim",
    "resourcequota",
    "serviceaccount",
    "statefulset",
    "taint-eviction",
    "pod-garbage-collector",
)
CONTROLLER_MANAGER = CONTROLLER_FLAGS | {
    "kubeconfig": CONTROLLERS_KUBECONFIG,
    "secure-port": "0",
    # The node agent sends no heartbeats, and says itself when a node is lost.
    "node-monitor-grace-period": "87600h",
    "controllers": ",".join(f"{name}-controller" for name in _CONTROLLERS),
    # etcd 3.4 cannot stream a list, so each would be asked for twice.
    "feature-gates": "WatchListClient=false",
    # The default is a system folder, which it would try to create.
    "flex-volume-plugin-dir": "volume-plugins",
}
