# A plain Prometheus rule file. It expects the job `podtailor`, and the label `pod` on each target.
groups:
  - name: podtailor
    rules:
      # These two fire within two minutes. docs/reference/outages.md says how long tasks can bear an outage.
      - alert: PodtailorDown
        expr: absent(up{job="podtailor"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No podtailor replica can be scraped.
          description: While none runs, task pods are held, refused or start untailored, as failurePolicy says. Look at the replicas' events and logs.

      # Only the API server knows of a firewall, an untrusted certificate, or replicas that are not ready.
      # The count must rise at two scrapes, since a killed replica causes one burst. A rate would lapse while Flyte backs off.
      # The second metric counts the same calls under failurePolicy Hold and Ignore.
      - alert: PodtailorUnreachable
        expr: >-
          max(changes(apiserver_admission_webhook_rejection_count{name=~".*mutate.podtailor.io", error_type="calling_webhook_error"}[5m])) > 1
          or max(changes(apiserver_admission_webhook_fail_open_count{name=~".*mutate.podtailor.io"}[5m])) > 1
        labels: {severity: critical}
        annotations:
          summary: The API server can't call podtailor.
          description: Task pods are held, refused or start untailored, as failurePolicy says. Run podtailor doctor.

      # Replacing 5,000 held pods takes under 5 minutes. Every replica counts the same objects.
      - alert: PodtailorHoldingTasks
        expr: max by (namespace, kind) (podtailor_held_objects{job="podtailor"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Tasks are still held, as objects of kind {{ $labels.kind }}.
          description: podtailor runs, but doesn't replace them. podtailor doctor lists them, and the log gives the cause.

      # Leaves out denials, which authors must fix, audits, which stop no pod, and overload, which has the next alert.
      - alert: PodtailorFailingPods
        expr: >-
          sum by (namespace, reason) (rate(podtailor_decisions_total{job="podtailor", route="mutate", outcome="failed", reason!="overload"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: podtailor keeps failing pods, for the reason {{ $labels.reason }}.
          description: Flyte 1's pods wait. Jobs and Flyte 2's tasks wait under failurePolicy Hold, and otherwise fail. The log's lines at level error have the cause.

      - alert: PodtailorShedding
        expr: sum by (namespace, cause) (rate(podtailor_shed_reviews_total{job="podtailor"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: podtailor keeps giving up reviews, for the cause {{ $labels.cause }}.
          description: A namespace sends more costly work than its share allows, or the replica is short of CPU. The log's "review shed" lines name the namespace.

      - alert: PodtailorDroppingLogs
        expr: sum by (namespace, pod) (rate(podtailor_log_lines_dropped_total{job="podtailor"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} is dropping log lines."
          description: Pods are unaffected, but reports from the log will be short. Look at the node's disk and container runtime.

      - alert: PodtailorSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, pod, le) (rate(podtailor_decision_duration_seconds_bucket{job="podtailor"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} takes over a second for more than 1 pod in 100."
          description: It is short of CPU, queues costly reviews for its workers, or waits for live reads of unknown namespaces or templates.

      - alert: PodtailorInvalidPolicy
        expr: max by (namespace, kind) (podtailor_invalid_policies{job="podtailor"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} is invalid.
          description: podtailor can't decide on the pods that need it, unless it only audits. podtailor doctor gives the errors.

      # A healthy watch may hear nothing for a minute, so the threshold is three minutes.
      - alert: PodtailorWatchStale
        expr: max by (namespace, pod) (podtailor_watch_age_seconds{job="podtailor"}) > 180
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} has lost touch with the API server."
          description: It serves the last policies that it saw. Its log has the API server's answer.

      # A self-managed leaf lives a day and is renewed with 8 hours left.
      - alert: PodtailorCertificateExpiring
        expr: >-
          min by (namespace, pod) (podtailor_certificate_expiry_timestamp_seconds{job="podtailor", certificate="serving"}) - time() < 4 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The certificate of {{ $labels.pod }} has under 4 hours left.
          description: After that, task pods can't be created. Renew it, or see in the log why that failed.

      # Leaves out self-managed certificates, which live only a day. Their replicas also report a CA.
      - alert: PodtailorCertificateNotRenewed
        expr: >-
          min by (namespace, pod) (podtailor_certificate_expiry_timestamp_seconds{job="podtailor", certificate="serving"}) - time() < 7 * 86400
          unless on (namespace, pod) podtailor_certificate_expiry_timestamp_seconds{job="podtailor", certificate="ca"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of {{ $labels.pod }} has under 7 days left.
          description: It comes from a Secret that cert-manager or you must renew.

      # A successor takes over with about 120 days left.
      - alert: PodtailorCANotRenewed
        expr: >-
          min by (namespace, pod) (podtailor_certificate_expiry_timestamp_seconds{job="podtailor", certificate="ca"}) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The CA that {{ $labels.pod }} signs with has under 30 days left.
          description: The replicas can't write its successor to the Secret or to caBundle. Their logs say why.
