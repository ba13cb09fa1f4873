from podtailor.engine.jobs.restated import restated_changes as stale_repeats

__all__ = ["stale_repeats"]
