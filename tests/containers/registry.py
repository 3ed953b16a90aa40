"""The least of a container registry, on loopback: it serves images of one layer."""

import gzip
import hashlib
import http.server
import io
import json
import platform
import tarfile
import threading

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Registry(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.served, self.requests = {"/v2/": (b"{}", "application/json")}, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def push(self, root, tag, variables):
        """Serve a root folder as `toy:TAG`, and return the digest of its manifest."""
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add(root, ".")
        config = {
            "architecture": ARCHITECTURE,
            "os": "linux",
            "config": {"Env": [f"{name}={value}" for name, value in variables.items()]},
            "rootfs": {"type": "layers", "diff_ids": [digest_of(packed.getvalue())]},
        }
        layer = gzip.compress(packed.getvalue(), compresslevel=0, mtime=0)
        described = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self._blob(json.dumps(config).encode(), "config.v1+json"),
            "layers": [self._blob(layer, "layer.v1.tar+gzip")],
        }
        manifest = json.dumps(described).encode()
        for name in (tag, digest_of(manifest)):
            self.served[f"/v2/toy/manifests/{name}"] = manifest, MANIFEST
        return digest_of(manifest)

    def _blob(self, content, kind):
        self.served[f"/v2/toy/blobs/{digest_of(content)}"] = content, "application/octet-stream"
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        missing = b'{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}'
        content, kind = self.server.served.get(self.path, (missing, "application/json"))
        self.send_response(404 if content is missing else 200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Docker-Content-Digest", digest_of(content))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass
