import ast
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support.api import ROOT


def test_the_command_starts_without_numpy():
    """NumPy reads its thread counts as it loads, so the command must set them first."""
    script = "import sys, safelabel.cli; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert "safelabel.cli" in loaded
    assert "safelabel.client" in loaded
    assert {"numpy", "fastapi", "sqlalchemy", "safelabel.learning"}.isdisjoint(loaded)


def test_an_estimator_and_a_model_file_load_nothing_of_the_service():
    script = "import sys; from safelabel import SafeLabelClassifier, load; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert "safelabel.model.training" in loaded
    assert {"fastapi", "sqlalchemy", "safelabel.service"}.isdisjoint(loaded)


def test_every_imported_package_is_declared():
    def names(requirements):
        return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}

    imported = set()
    for file in (*ROOT.glob("app/**/*.py"), *ROOT.glob("migrations/**/*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared, providers = names(project["dependencies"]), packages_distributions()
    outside = imported - sys.stdlib_module_names - {"safelabel"}

    assert "fastapi" in outside
    assert [each for each in outside if not declared & names(providers.get(each, ()))] == []
