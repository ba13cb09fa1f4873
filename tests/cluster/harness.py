"""What tests of watches, the mirror and self-managed certificates share."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from podtailor.policy.catalog.catalog import Catalog

ENABLED = {"podtailor.io/enabled": "true"}


@contextmanager
def running(*workers):
    stop = threading.Event()
    for work in workers:
        threading.Thread(target=work, args=(stop,), daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def policy(name, spec=None, *, kind="TailorPolicy"):
    return {
        "apiVersion": "podtailor.io/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec or {},
    }


def pool_spec(pool):
    return {"rules": [{"name": "pool", "enforce": {"nodeSelector": {"pool": pool}}}]}


def pod_template(name, **spec):
    template = {"spec": {"containers": [{"name": "default", "image": "noop"}], **spec}}
    return {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": name}, "template": template}


class ObservedCatalog(Catalog):
    """The real catalog, with a record of what it was given and in which order."""

    def __init__(self, shared_namespace=None):
        super().__init__(shared_namespace)
        self.held, self.faults, self.history = {}, {}, []

    def store(self, checked, **details):
        key = checked.kind, checked.namespace, checked.name
        problems = super().store(checked, **details)
        self.held[key] = checked.stored
        self.history.append(("put", *key))
        return problems

    def discard(self, kind, namespace, name):
        super().discard(kind, namespace, name)
        del self.held[kind, namespace, name]
        self.history.append(("discard", kind, namespace, name))

    def set_over_budget(self, namespace, kind):
        super().set_over_budget(namespace, kind)
        self.faults[namespace] = kind

    def names(self, namespace):
        return {name for _, where, name in list(self.held) if where == namespace}


class Relay(socketserver.ThreadingTCPServer):
    """A loopback hop to the API server whose connections can go silent, as behind a dead NAT."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        self._port = port
        self._era = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def silence_open_connections(self):
        self._era += 1

    def finish_request(self, request, client_address):
        era = self._era
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as upstream:
            other = {request: upstream, upstream: request}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65_536)):
                    break
                if era == self._era:
                    other[source].sendall(data)
            while era != self._era and request.recv(65_536):
                pass  # Not even the server's hanging up gets through.

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)
