"""Connects to an API server as kubectl does: the kubeconfig, the credentials, TLS and proxies."""
