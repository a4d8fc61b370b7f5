"""Runs the command, and checks what every run owes its user."""

import json
import subprocess


def words(*arguments, **options):
    """`batch_size=8` stands for `--batch-size 8`, and `resume=True` for `--resume`."""
    result = ["penlight", *map(str, arguments)]
    for name, value in options.items():
        result += ["--" + name.replace("_", "-")] + ([] if value is True else [str(value)])
    return result


def attempt(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def output(*arguments, **options):
    result = attempt(words(*arguments, **options))
    assert result.returncode == 0, result.stderr
    return result.stdout


def report(*arguments, **options):
    return json.loads(output(*arguments, **options, json=True))


def error(status, *arguments, **options):
    """The one line of a run that fails."""
    result = attempt(words(*arguments, **options))
    assert result.returncode == status, result.stderr
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("penlight: ")
    return line
