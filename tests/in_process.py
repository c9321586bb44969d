"""Running a script inside the test's process, which spares it the import of torch."""

import io
import logging
import runpy
from contextlib import chdir, redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from conftest import ROOT


def script(name, *args, cwd=None, status=0):
    """Run one of the scripts with these arguments. Returns its `stdout` and its `stderr`."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        chdir(cwd or "."),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        patch("sys.argv", [name, *map(str, args)]),
        patch.object(logging.root, "handlers", []),  # so that the script sets up its own
        pytest.raises(SystemExit) as ended,
    ):
        runpy.run_path(str(ROOT / name), run_name="__main__")
    assert ended.value.code == status, stderr.getvalue()
    return SimpleNamespace(stdout=stdout.getvalue(), stderr=stderr.getvalue())
