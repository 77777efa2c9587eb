"""Reading the examples on a page of the manual, and running them as a reader would."""

import re
import shlex
import subprocess

from tests.support.cluster import SAFELABEL

URL = "http://127.0.0.1:8000"
BLOCK = re.compile(r"^```(console|sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A command of a console block, and the output that is shown for it.
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def script_of(page):
    """Its `sh` blocks, but for those that need Docker, or that install and test the project."""
    blocks = (code for kind, code in BLOCK.findall(page.read_text()) if kind == "sh")
    return "".join(code for code in blocks if not re.search(r"^(docker|make) ", code, re.MULTILINE))


class Reader:
    """Has a running service, and a folder with the examples."""

    def __init__(self, cluster, url):
        self._cluster, self._url = cluster, url
        path = f"{SAFELABEL.parent}:{cluster.environment['PATH']}"
        cluster.environment |= {"COLUMNS": "100", "PATH": path}

    def follow(self, page):
        """Gives each command of a console block, with the shown output and the real one."""
        script, names = script_of(page), {}
        for kind, code in BLOCK.findall(page.read_text()):
            if kind == "python":
                exec(code, names)
            elif kind == "console":
                for command, shown in COMMAND.findall(code):
                    yield command, shown, self._run(command)
            elif code in script:
                # They share variables, so all run when the first is reached.
                self._in_shell(script)
                script = ""

    def _run(self, command):
        if not command.startswith("safelabel ") or " | " in command:
            return self._in_shell(command)
        ran = self._cluster.call(*shlex.split(command)[1:])
        assert ran.returncode == 0, f"{command}: {ran.stderr}"
        return ran.stdout

    def _in_shell(self, script):
        ran = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script.replace(URL, self._url)],
            cwd=self._cluster.folder,
            env=self._cluster.environment,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, f"{script}: {ran.stdout} {ran.stderr}"
        return ran.stdout
