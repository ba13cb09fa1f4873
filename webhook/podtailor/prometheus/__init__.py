"""The only code that talks to Prometheus. It reads what past runs of tasks used."""
