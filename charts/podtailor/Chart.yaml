apiVersion: v2
name: podtailor
description: An admission webhook that gives Flyte users control of their task pods
type: application
version: 0.3.0
appVersion: "0.3.0"
# ValidatingAdmissionPolicy is stable from 1.30.
# "-0" admits versions such as 1.30.4-gke.1.
kubeVersion: ">=1.30.0-0"
keywords: [flyte, admission-webhook, gpu]
