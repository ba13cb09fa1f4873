image:
  # No image is published: build one (docs/reference/install.md), push it, and name it here.
  repository: podtailor
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., which outranks the tag. A released chart has one: empty it to use another image.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# The spec of a ClusterTailorPolicy. It is mounted as a file, since one release
# can't hold both a CRD and objects of its kind.
policy:
  # PUT IN YOUR OWN: Flyte's task_resources.defaults. These are flyte-core's.
  # A request is known to be a default, and gives way to a template, only if it equals these.
  platformDefaults:
    cpu: 100m
    memory: 500Mi

# Ready-made accelerators and spot rules: aks, eks-karpenter, gke, nvidia-gfd.
presets: []

# A namespace whose PodTemplates every task may name; usually Flyte's own.
sharedNamespace: ""

jobs:
  # Sends RayJobs, PyTorchJobs and the other kinds in docs/reference/jobs.md to podtailor, and not only their pods.
  enabled: true

# Tells each retry how the earlier attempts ended, for `growOnRetry.after` and `when.failures`.
# Off, since it lets podtailor read every pod.
watchFailures: false

# A daily CronJob that turns what tasks really used into TaskProfiles. See docs/reference/history.md.
history:
  # Turns the CronJob on. Thanos, Mimir and VictoriaMetrics serve too.
  prometheusUrl: ""
  schedule: "17 3 * * *"
  # Such as {X-Scope-OrgID: ml}.
  headers: {}
  # Secrets in the release's namespace, with the keys `token`, `ca.crt` and `headers` (one "Name: value" a line).
  tokenSecret: ""
  caSecret: ""
  headersSecret: ""
  # More flags for `podtailor recommend`, such as --since=30d.
  extraArgs: []
  resources:
    requests:
      cpu: 100m
      memory: 512Mi
    limits:
      memory: 1Gi

# Lets task authors run `podtailor catalog --live` and `podtailor explain`.
authors:
  # RBAC subjects, such as {kind: Group, name: ml-engineers}. With none, nothing is granted.
  subjects: []
  # Where they may read policies, templates, pods and jobs, env values included. "*" is every namespace.
  namespaces: []

# The status with which podtailor denies a pod. Every Flyte shows a 403 to the author, but spends the task's
# retries on it. Set 422 for Flyte 2, and for Flyte 1 from 1.16.7: they then fail the task once.
denialCode: 403

# The status when podtailor can't decide, as under an invalid policy. On 429 Flyte 1 makes the task wait,
# and shows why. On 500 it spends the whole execution's retries.
failureCode: 429

# What happens to a task while no replica answers. See docs/reference/outages.md.
#   Hold    It waits. The best choice, but it needs MutatingAdmissionPolicy (on from Kubernetes 1.36),
#           and lets podtailor read every pod.
#   Fail    Its pod is refused, which can cost the whole run.
#   Ignore  It starts untailored, past `enforce` and every cap.
failurePolicy: Fail

# How long the API server waits for a replica's answer before failurePolicy applies.
timeoutSeconds: 10

certificates:
  # self-managed needs nothing else. The others: cert-manager, existing-secret.
  mode: self-managed
  # cert-manager: who signs the serving certificate, such as {name: podtailor-ca, kind: Issuer}.
  issuerRef: {}
  # cert-manager: the certificate's lifetime, and how long before its end it is renewed, such as 2160h and 720h.
  # Empty leaves cert-manager's defaults. The chart's alert warns when under 7 days are left.
  duration: ""
  renewBefore: ""
  # existing-secret: a kubernetes.io/tls Secret for podtailor.<namespace>.svc, and its CA as PEM.
  secretName: ""
  caBundle: ""

# With only one, each drain of its node would be an outage.
replicas: 2

# A replica has no cpu limit, since throttling would delay every task pod.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 512Mi

# How long a stopping replica keeps serving, while the API server's connections move to the others.
drainSeconds: 10

nodeSelector: {}
tolerations: []
affinity: {}
# Worth setting: if tasks can preempt podtailor, no further task starts.
priorityClassName: ""
podAnnotations: {}
podLabels: {}
# Laid over runAsNonRoot and the RuntimeDefault seccomp profile.
podSecurityContext: {}

# More flags for `podtailor serve`, such as --log-level=debug.
extraArgs: []

ports:
  # A private GKE control plane reaches pods only on 443 and 10250, and 443 needs privileges.
  # On EKS Fargate, change it: 10250 is the kubelet's.
  webhook: 10250
  metrics: 8080

# For a control plane that can't reach pod addresses, such as EKS with Calico.
# Also change ports.webhook: on a node, 10250 is the kubelet's.
hostNetwork: false

# Stops AKS from rewriting the namespace selectors, which otherwise makes upgrades conflict.
aks: false

# Admits traffic to the two ports only. Each list holds NetworkPolicy peers, and
# an empty one admits any source: a managed control plane is not a pod to select.
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []

# Off, since the first two need the Prometheus Operator's CRDs. See docs/reference/monitoring.md.
monitoring:
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # For all three: the labels by which your Prometheus and Grafana select them.
  labels: {}
