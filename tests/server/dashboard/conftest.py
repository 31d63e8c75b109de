from contextlib import closing

import pytest

from reflexion.service.base.workspace import Workspace
from tests.support.dashboard import serving


@pytest.fixture
def site(migrated):
    """A dashboard on the store that `memory` writes to."""
    with closing(Workspace()) as workspace, serving(workspace) as served:
        yield served
