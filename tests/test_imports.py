import subprocess
import sys


def test_the_command_starts_without_numpy():
    """NumPy reads its thread counts as it loads, so the command must set them first."""
    script = "import sys, safelabel.cli; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert "safelabel.cli" in loaded
    assert "safelabel.client" in loaded
    assert {"numpy", "fastapi", "sqlalchemy", "safelabel.learning"}.isdisjoint(loaded)
