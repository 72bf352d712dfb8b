"""Where each program comes from, on each platform."""

from dataclasses import dataclass

from schedlab.rules.layout import KUBERNETES_VERSION


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    channel: str = "conda-forge"

    def __str__(self) -> str:
        return f"{self.channel} {self.name}={self.version}"


@dataclass(frozen=True)
class Release:
    """One program as its makers publish it: by itself, or as a `member` of an archive."""

    name: str
    version: str
    url: str
    checksum_url: str
    member: str = ""

    def __str__(self) -> str:
        return self.url


Source = CondaPackage | Release


def _etcd(system: str, suffix: str) -> Release:
    version = "3.5.30"
    folder = f"https://github.com/etcd-io/etcd/releases/download/v{version}"
    stem = f"etcd-v{version}-{system}"
    return Release(
        "etcd", version, f"{folder}/{stem}{suffix}", f"{folder}/SHA256SUMS", f"{stem}/etcd"
    )


def _kubernetes(system: str, name: str) -> Release:
    url = f"https://dl.k8s.io/release/v{KUBERNETES_VERSION}/bin/{system}/{name}"
    return Release(name, KUBERNETES_VERSION, url, f"{url}.sha256")


_SERVER = CondaPackage("kubernetes-server", KUBERNETES_VERSION)
_CLIENT = CondaPackage("kubernetes-client", KUBERNETES_VERSION)
_KIND = CondaPackage("kubernetes-kind", "0.31.0")
_BUBBLEWRAP = CondaPackage("bubblewrap", "0.11.1")

# conda-forge wherever it has a build, and else the makers. Neither has a server for Intel Macs.
SOURCES: dict[str, dict[str, Source]] = {
    "linux-64": {
        "etcd": CondaPackage("etcd", "3.4.16"),
        "kube-apiserver": _SERVER,
        "kube-scheduler": _SERVER,
        "kube-controller-manager": _SERVER,
        "kubectl": _CLIENT,
        "kind": _KIND,
        "bwrap": _BUBBLEWRAP,
    },
    "linux-aarch64": {
        "etcd": _etcd("linux-arm64", ".tar.gz"),
        "kube-apiserver": _kubernetes("linux/arm64", "kube-apiserver"),
        "kube-scheduler": _kubernetes("linux/arm64", "kube-scheduler"),
        "kube-controller-manager": _kubernetes("linux/arm64", "kube-controller-manager"),
        "kubectl": _kubernetes("linux/arm64", "kubectl"),
        "kind": _KIND,
        "bwrap": _BUBBLEWRAP,
    },
    "osx-arm64": {
        "etcd": _etcd("darwin-arm64", ".zip"),
        "kube-apiserver": _SERVER,
        "kube-scheduler": _SERVER,
        "kube-controller-manager": _SERVER,
        "kubectl": _CLIENT,
        "kind": _KIND,
    },
    "osx-64": {
        "kubectl": _kubernetes("darwin/amd64", "kubectl"),
        "kind": _KIND,
    },
}


def source_of(name: str, platform: str) -> Source | None:
    return SOURCES.get(platform, {}).get(name)


def has_a_server(platform: str) -> bool:
    return source_of("kube-apiserver", platform) is not None
