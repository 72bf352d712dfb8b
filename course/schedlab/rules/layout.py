"""Names that every schedlab cluster shares, and the nodes of the default one."""

KUBERNETES_VERSION = "1.34.3"

CONTROL_PLANE = "controlplane"
WORKERS = ("node01", "node02", "node03")
NODES = (CONTROL_PLANE, *WORKERS)

CONTROL_PLANE_KEY = "node-role.kubernetes.io/control-plane"
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
GPU = "example.com/gpu"
SYSTEM_NAMESPACES = ("kube-system", "kube-public", "kube-node-lease", "local-path-storage")

# Small, tagged, and not on Docker Hub, whose pull limit a whole class would meet.
PAUSE_IMAGE = "registry.k8s.io/pause:3.10.1"

# A node with this annotation is made to go silent. Asking through the API lets a sandboxed
# kernel do it too.
SILENT = "schedlab/silent"
# A pod with this annotation, set to "true", ends with success if its restartPolicy lets it.
FINISH = "schedlab/finish"
# How long a silent node takes to be marked. Kubernetes' default is 50.
SILENCE_SECONDS = 9
# On a copy's kube-system namespace: "ready" from the supervisor, or "reset" to ask it for one.
COPY_STATE = "schedlab/copy"
# A readiness gate that nobody opens. It holds a copy's pods that were not Ready in the dump.
WAS_UNREADY = "schedlab/unready-in-the-dump"
