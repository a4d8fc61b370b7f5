import os

import pytest

# The arena is full of NaN before each run, so a kernel that reads stale memory fails its test.
os.environ.setdefault("PENLIGHT_DEBUG", "poison")

pytest.register_assert_rewrite("api.checks", "cli.command")
