"""The `check` command, which is written in `check_judges`."""

from d2t.check_judges import add_arguments, check

__all__ = ["add_arguments", "check"]
