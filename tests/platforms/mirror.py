"""A local server with the layouts of the makers' releases and of a conda channel.

Each "program" is a line of text that names it and its platform.
"""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

ETCD = "/etcd-io/etcd/releases/download/v3.5.30"
KUBERNETES = "/release/v1.34.3/bin"
SERVER = ("kube-apiserver", "kube-scheduler", "kube-controller-manager")


def content(name, system):
    return f"{name} for {system}\n".encode()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def tar(files, compression):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def etcd_release():
    """As etcd's scripts/build-binary and scripts/release.sh make it."""
    archives = {}
    for system in ("darwin-amd64", "darwin-arm64", "linux-amd64", "linux-arm64"):
        stem = f"etcd-v3.5.30-{system}"
        names = ("Documentation/README.md", "etcd", "etcdctl", "etcdutl", "README.md")
        files = {f"{stem}/{name}": content(name, system) for name in names}
        if system.startswith("linux"):
            archives[f"{stem}.tar.gz"] = tar(files, "gz")
        else:
            archives[f"{stem}.zip"] = zipped(files)
    sums = "".join(f"{sha256(data)}  {name}\n" for name, data in archives.items())
    files = archives | {"SHA256SUMS": sums.encode()}
    return {f"{ETCD}/{name}": data for name, data in files.items()}


def kubernetes_release():
    files = {}
    for system in ("darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64"):
        for name in ("kubectl", *(SERVER if system.startswith("linux") else ())):
            path = f"{KUBERNETES}/{system}/{name}"
            files[path] = content(name, system)
            files[f"{path}.sha256"] = sha256(files[path]).encode()
    return files


def conda_folder(platform, packages):
    files, records = {}, {}
    needs = ["__osx >=11.0" if platform.startswith("osx") else "__glibc >=2.17"]
    for (name, version), programs in packages.items():
        record = {"name": name, "version": version, "build": "0", "build_number": 0}
        record |= {"depends": needs, "subdir": platform}
        members = {f"bin/{program}": content(program, platform) for program in programs}
        info = {"info/files": "\n".join(members).encode()}
        info["info/index.json"] = json.dumps(record).encode()
        data = files[f"{name}-{version}-0.tar.bz2"] = tar(info | members, "bz2")
        records[f"{name}-{version}-0.tar.bz2"] = record | {
            "sha256": sha256(data),
            "size": len(data),
        }
    files["repodata.json"] = json.dumps(
        {"info": {"subdir": platform}, "packages": records}
    ).encode()
    return {f"/channel/{platform}/{name}": data for name, data in files.items()}


def conda_channel():
    """What conda-forge builds for the other platforms, and no more."""
    kind = {("kubernetes-kind", "0.31.0"): ["kind"]}
    kubernetes = {
        ("kubernetes-server", "1.34.3"): [*SERVER, "kubeadm"],
        ("kubernetes-client", "1.34.3"): ["kubectl"],
    }
    return (
        conda_folder("noarch", {})
        | conda_folder("osx-64", kind | {("etcd", "3.4.16"): ["etcd"]})
        | conda_folder("osx-arm64", kind | kubernetes)
        | conda_folder("linux-aarch64", kind | {("bubblewrap", "0.11.1"): ["bwrap"]})
    )


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        # A proxy is given the whole address.
        address = urlsplit(self.path)
        self.server.asked.append(self.path)
        self.data = self.server.files.get(address.path)
        # GitHub sends a download on to another address.
        if address.path.startswith(ETCD) and not address.query:
            self.data = b""
            self.send_response(302)
            self.send_header("Location", f"{address.path}?signed")
        else:
            self.send_response(404 if self.data is None else 200)
        self.send_header("Content-Length", str(len(self.data or b"")))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        data = self.data or b""
        with suppress(ConnectionError):
            is_cut = urlsplit(self.path).path in self.server.cut
            self.wfile.write(data[: len(data) // 2] if is_cut else data)

    def log_message(self, *arguments):
        pass


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = etcd_release() | kubernetes_release() | conda_channel()
        self.asked, self.cut = [], set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
