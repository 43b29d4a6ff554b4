import pytest

from harness import Lab
from hooks import Project


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def project(lab):
    return Project(lab)
