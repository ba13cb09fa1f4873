import json

import pytest

from podtailor.lint.policies import lint_objects
from podtailor.policy.catalog.catalog import Catalog
from podtailor.policy.files.config import Config, Source


@pytest.fixture
def lint():
    """Returns the errors and the warnings of objects that are read as one file."""

    def run(*objects, **options):
        config = Config(Catalog())
        documents = Source("p.json", json.dumps(objects).encode()).documents()
        for document in documents:
            config.add(document)
        errors = [error.message for error in config.errors + config.warnings]
        findings = list(lint_objects(config.documents, **options))
        errors += [str(each.problem) for each in findings if each.is_error]
        return [errors, [str(each.problem) for each in findings if not each.is_error]]

    return run
