from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_empty_folder_on_cpu(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ATOMLANE_DEVICE", "cpu://")
