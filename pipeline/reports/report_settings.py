"""The `report` group of settings. Importing it loads no drawing library."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated

from pydantic import Field

from pipeline.common.errors import InputError
from pipeline.training.evaluation import EXAMPLES_PER_VERDICT


@dataclass(frozen=True)
class ReportSettings:
    """conf/report/default.yaml explains each."""

    enabled: bool
    tensorboard: bool
    videos: Annotated[int, Field(gt=0, le=EXAMPLES_PER_VERDICT)]

    def __post_init__(self) -> None:
        if self.tensorboard and find_spec("tensorboard") is None:
            raise InputError("report.tensorboard=true needs TensorBoard: pip install tensorboard")
