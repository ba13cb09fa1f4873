from podtailor.engine.steps.duplicates import drop_duplicates as drop_repeats

__all__ = ["drop_repeats"]
