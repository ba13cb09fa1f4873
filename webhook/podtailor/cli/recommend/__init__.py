"""`podtailor recommend`."""

from podtailor.cli.recommend.command import recommend

__all__ = ["recommend"]
