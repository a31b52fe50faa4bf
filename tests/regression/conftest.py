from tests.evaluation.conftest import run  # noqa: F401
