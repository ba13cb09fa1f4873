"""The steps that change the pod, always through the draft. `pipeline.py` gives their order."""
