"""The pydantic models of podtailor's custom resources, and their validation."""
