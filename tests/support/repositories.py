"""A real git repository with a suite, for the CI recipes to run on."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.data import SOURCES
from tests.support.files import write

SUITE = 'targets = ["x86_64"]\nmodels = ["net.mlir"]\n'
SMALL = (SOURCES / "add.mlir").read_text()
LARGE = (SOURCES / "mlp.mlir").read_text()


def needs(*programs):
    missing = ", ".join(name for name in programs if not shutil.which(name))
    reason = f"needs {missing} on PATH; scripts/test installs its checkers if it finds micromamba"
    return pytest.mark.skipif(bool(missing), reason=reason)


def program(path, text):
    write(path, text)
    Path(path).chmod(0o755)


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", "-C", folder, *identity, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        git(folder, "init", "--initial-branch=main")
        git(folder, "config", "uploadpack.allowAnySHA1InWant", "true")
        git(folder, "commit", "--allow-empty", "--message=start")

    def head(self, branch):
        return git(self.folder, "rev-parse", branch)

    def commit(self, branch, files, start="main"):
        """A branch that is new begins at `start`. A file's content is text, or a path to copy."""
        if git(self.folder, "branch", "--list", branch):
            git(self.folder, "switch", branch)
        else:
            git(self.folder, "switch", "--create", branch, start)
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(
                    content.read_bytes() if isinstance(content, Path) else content.encode()
                )
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--allow-empty", f"--message=on {branch}")
        return self.head(branch)

    def merge(self, source, target):
        """The trial merge that a service makes, which is on no branch."""
        git(self.folder, "switch", "--detach", target)
        git(self.folder, "merge", "--no-ff", "--no-edit", source)
        return self.head("HEAD")

    def shallow_clone(self, commit):
        clone = Path(tempfile.mkdtemp(prefix="work space ", dir=self.folder.parent))
        git(clone, "init")
        git(clone, "remote", "add", "origin", self.folder.as_uri())
        git(clone, "fetch", "--depth=1", "origin", commit)
        git(clone, "checkout", "--detach", commit)
        return clone
