"""The tasks. Importing this package registers the built-in ones, here and with Gymnasium."""

import pipeline.envs.tasks  # noqa: F401
from pipeline.envs.registry import (
    NearMiss,
    TaskEntry,
    ViewHints,
    choice_of,
    entry_for,
    register_task,
    task_of,
)

__all__ = ["NearMiss", "TaskEntry", "ViewHints", "choice_of", "entry_for", "register_task", "task_of"]
