"""The checks that judge the result without changing it. `pipeline.py` gives their order."""
