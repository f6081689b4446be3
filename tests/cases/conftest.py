import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from cosim.models import resolve_model

ROOM = Path(__file__).with_name("room")


@pytest.fixture(scope="session")
def room():
    """Under its own controller it settles at 293.45 K and 1,530 W, with a time constant of an hour."""
    return ROOM


@pytest.fixture
def own_room(tmp_path):
    """A copy to change, with a bare FMU so that no change calls for a build."""
    folder = shutil.copytree(ROOM, tmp_path / "room")
    with ZipFile(resolve_model(ROOM).path) as built, ZipFile(folder / "wrapped.fmu", "w") as bare:
        bare.writestr("modelDescription.xml", built.read("modelDescription.xml"))
    return folder
