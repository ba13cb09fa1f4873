{{- $selfManaged := eq .Values.certificates.mode "self-managed" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podtailor.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      # A replica that can't start, say on a bad policy in the values, never displaces one that works.
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "podtailor.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "podtailor.podLabels" (dict "root" . "own" (include "podtailor.labels" . | fromYaml)) | nindent 8 }}
      annotations:
        # The files are read at start, so a change has to replace the pods.
        checksum/config: {{ include "podtailor.configFiles" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: podtailor
      {{- include "podtailor.podSettings" . | nindent 6 }}
      # The drain, and then time for the requests in flight.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 20 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      # Preferences, so that a one-node cluster can still run both replicas.
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "podtailor.selectorLabels" $ | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
      containers:
        - name: podtailor
          {{- include "podtailor.containerSettings" . | nindent 10 }}
          args:
            - serve
            - --live
            - --config=/etc/podtailor/config
            # The pod's address works for IPv4 and IPv6, and with hostNetwork leaves the node's others alone.
            - --host=$(POD_IP)
            - --port={{ .Values.ports.webhook }}
            - --metrics-port={{ .Values.ports.metrics }}
            - --denial-code={{ .Values.denialCode }}
            {{- /* Left out at its default, so that an image from before the flag still starts. */}}
            {{- if eq (int .Values.failureCode) 500 }}
            - --failure-code=500
            {{- end }}
            - --drain-seconds={{ .Values.drainSeconds }}
            {{- with .Values.sharedNamespace }}
            - --shared-namespace={{ . }}
            {{- end }}
            {{- if include "podtailor.holds" . }}
            - --replace-held
            {{- end }}
            {{- if .Values.watchFailures }}
            - --watch-failures
            {{- end }}
            {{- if $selfManaged }}
            - --ca-secret=podtailor-ca
            - --namespace={{ .Release.Namespace }}
            - --service=podtailor
            {{- else }}
            - --tls-cert=/etc/podtailor/tls/tls.crt
            - --tls-key=/etc/podtailor/tls/tls.key
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: webhook
              containerPort: {{ .Values.ports.webhook }}
            - name: metrics
              containerPort: {{ .Values.ports.metrics }}
          startupProbe:
            httpGet: {path: /healthz, port: webhook, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: webhook, scheme: HTTPS}
            periodSeconds: 3
            timeoutSeconds: 3
          # Patient, because restarting a replica that is only busy would load the other one more.
          livenessProbe:
            httpGet: {path: /healthz, port: webhook, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml (.Values.resources | default dict) | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/podtailor/config, readOnly: true}
            {{- if not $selfManaged }}
            - {name: tls, mountPath: /etc/podtailor/tls, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap:
            name: podtailor
        {{- if not $selfManaged }}
        - name: tls
          secret:
            secretName: {{ .Values.certificates.secretName | default "podtailor-tls" | quote }}
        {{- end }}
        # Python loads a key only from a file. In memory, it never reaches the node's disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 8Mi}
