"""Runs code in a new Python, which has no PyTorch in its memory and no threads."""

import subprocess
import sys
import textwrap

PRELUDE = "import os, sys, numpy as np, penlight\n"


def run_script(code, *arguments):
    """Gives what it prints. It finds `arguments` in `sys.argv`."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
