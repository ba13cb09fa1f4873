"""The webhook server: HTTPS, the scheduling of reviews, logs and metrics."""
