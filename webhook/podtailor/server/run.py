"""Puts a replica together from its options, and runs it until it is told to stop."""

import gc
import logging
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from podtailor.cluster.client import Client
from podtailor.cluster.failures.watch import FailureWatch
from podtailor.cluster.held import HeldReplacer
from podtailor.cluster.live import LiveConfiguration
from podtailor.cluster.watch import Watch
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.catalog.fault import count_by_kind
from podtailor.policy.catalog.faults import find_faults
from podtailor.server import metrics
from podtailor.server.admission import Admission
from podtailor.server.answers import Refusals
from podtailor.server.app import create_app
from podtailor.server.fair_queue import FairQueue
from podtailor.server.https import Server, listen
from podtailor.server.worker_pool import WorkerPool
from podtailor.tls.authority import LOOPBACK_NAMES, Authority
from podtailor.tls.handover import OldCaRemover
from podtailor.tls.managed import ManagedCertificates
from podtailor.tls.rotation import Lifetimes
from podtailor.tls.serving import PairFiles, ServingCertificate

log = logging.getLogger(__name__)

# Nobody can verify the throwaway certificate, so there is no point in its expiring.
THROWAWAY_LIFETIME = 10 * 365 * 86_400

# The event loop gives up the GIL at each read and write, and waits this long for a busy thread to return it.
# Python's default of 5 ms would cost an ordinary review some 50 ms while a watch checks a large policy.
SWITCH_SECONDS = 0.0002


@dataclass(frozen=True)
class Options:
    """The flags of `podtailor serve`, apart from those that fill the catalog."""

    live: bool
    kubeconfig: Path | None
    context: str | None
    host: str
    port: int
    metrics_port: int
    tls_cert: Path | None
    tls_key: Path | None
    ca_secret: str | None
    namespace: str | None
    service: str | None
    ca_lifetime: int
    leaf_lifetime: int
    denial_code: int
    failure_code: int
    replace_held: bool
    watch_failures: bool
    drain_seconds: int


class Replica:
    """The server and its background threads. Making one raises InputError for any option that is unusable."""

    def __init__(self, options: Options, catalog: Catalog) -> None:
        self.catalog = catalog
        self._started = time.time()
        self.watches: list[Watch] = []
        self.live: LiveConfiguration | None = None
        self.managed: ManagedCertificates | None = None
        self.failures: FailureWatch | None = None
        self._threads: list[Callable[[threading.Event], None]] = []

        self.certificate = self._first_certificate(options)
        if options.live or options.ca_secret or options.watch_failures or options.replace_held:
            self._join_cluster(options)

        workers = WorkerPool()
        admission = Admission(
            self.catalog,
            FairQueue(workers),
            Refusals(options.denial_code, options.failure_code, options.replace_held),
            self.live.read_missing if self.live else None,
            self.failures,
        )
        metrics.QUEUED_BYTES.set_function(lambda: admission.queue.queued_bytes)
        metrics.CERTIFICATE_EXPIRY.read = self._expiries
        metrics.WATCH_AGE.read = self._watch_ages
        if live := self.live:
            metrics.INVALID_POLICIES.read = lambda: live.faults.counts
        else:  # Files never change.
            metrics.INVALID_POLICIES.read = count_by_kind(find_faults(catalog)).copy
        app = create_app(admission, self.ready)
        listener = listen(options.host, options.port, "--port")
        metrics_listener = listen(options.host, options.metrics_port, "--metrics-port")
        self._server = Server(
            app,
            self.certificate,
            listener,
            metrics_listener,
            drain_seconds=options.drain_seconds,
            workers=workers,
        )
        ports = {"port": listener.getsockname()[1], "metrics_port": metrics_listener.getsockname()[1]}
        log.info("listening", extra={"host": options.host, **ports})

    def ready(self) -> bool:
        return not self._server.should_exit and all(part.ready for part in (self.live, self.managed) if part)

    def run(self) -> None:
        stop = threading.Event()
        for work in (*self._threads, *(watch.run for watch in self.watches)):
            # Daemons, because a watch may be blocked in a read and has nothing to save.
            threading.Thread(target=work, args=(stop,), daemon=True).start()
        gc.freeze()  # Full collections would otherwise walk every imported module, in mid-request.
        gc.set_threshold(10_000)  # The pods in flight would pass the default of 700, and are freed anyway.
        sys.setswitchinterval(SWITCH_SECONDS)
        try:
            self._server.run()
        finally:
            stop.set()
        log.info("stopped")

    def _expiries(self) -> dict[str, float]:
        ca = self.managed.ca_expires_at if self.managed else None
        return {"serving": self.certificate.expires_at, **({"ca": ca} if ca else {})}

    def _watch_ages(self) -> dict[str, float]:
        """Return each resource's age. Pods have two watches, and the staler one counts."""
        ages: dict[str, float] = {}
        for watch in self.watches:
            name, age = watch.resource.plural, time.time() - (watch.last_contact or self._started)
            ages[name] = max(age, ages.get(name, age))
        return ages

    def _first_certificate(self, options: Options) -> ServingCertificate:
        if options.tls_cert and options.tls_key:
            files = PairFiles(options.tls_cert, options.tls_key)
            self._threads.append(files.run)
            return files.certificate
        # With --ca-secret, this one answers the kubelet's probes until the replicas have agreed on a CA.
        return ServingCertificate(
            Authority.create(THROWAWAY_LIFETIME).issue(LOOPBACK_NAMES, THROWAWAY_LIFETIME)
        )

    def _join_cluster(self, options: Options) -> None:
        client = Client.connect(options.kubeconfig, options.context)
        if options.live:
            self.live = LiveConfiguration(client, self.catalog, self.catalog.shared_namespace)
            self.watches += self.live.watches
            self._threads += self.live.workers
        if options.watch_failures:  # Readiness doesn't wait for it: a cause that it misses is only Unknown.
            self.failures = FailureWatch(client)
            self.watches += self.failures.watches
        if options.replace_held:
            replacer = HeldReplacer(client)
            metrics.HELD_OBJECTS.read = lambda: replacer.counts
            self._threads.append(replacer.run)
        lifetimes = Lifetimes(options.ca_lifetime, options.leaf_lifetime)
        if options.tls_cert and options.live:
            self._threads.append(OldCaRemover(client, self.certificate, lifetimes).run)
        if options.ca_secret and options.namespace and options.service:
            self.managed = ManagedCertificates(
                client,
                self.certificate,
                namespace=options.namespace,
                secret=options.ca_secret,
                service=options.service,
                lifetimes=lifetimes,
            )
            self.watches += self.managed.watches
            self._threads.append(self.managed.run)
