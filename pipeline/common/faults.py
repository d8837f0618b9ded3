"""How a real arm differs from its simulation. conf/randomize/none.yaml explains each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, Field

from pipeline.common.settings import build


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("the least should come first")
    return ends


_Seconds: TypeAlias = Annotated[float, Field(ge=0, le=1)]
_Metres: TypeAlias = Annotated[float, Field(ge=0, le=0.1)]
_Degrees: TypeAlias = Annotated[float, Field(ge=0, le=30)]
_Factor: TypeAlias = Annotated[float, Field(ge=1, le=10)]
_Share: TypeAlias = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class Faults:
    """The ranges from which each episode draws its own. False if there are none."""

    delay: Annotated[tuple[_Seconds, _Seconds], AfterValidator(_in_order)] = (0, 0)
    bias: _Metres = 0
    noise: _Metres = 0
    mass: _Factor = 1
    friction: _Factor = 1
    servo: _Factor = 1
    camera_shift: Annotated[tuple[_Metres, _Metres], AfterValidator(_in_order)] = (0, 0)
    camera_turn: Annotated[tuple[_Degrees, _Degrees], AfterValidator(_in_order)] = (0, 0)
    light: _Share = 0
    colours: _Share = 0

    @classmethod
    def of(cls, settings: "Faults | Mapping[str, Any]") -> "Faults":
        if isinstance(settings, Faults):
            return settings
        faults: Faults = build({**settings, "_target_": f"{__name__}.{cls.__name__}"}, "faults.")
        return faults

    def __bool__(self) -> bool:
        return self != NO_FAULTS


NO_FAULTS = Faults()
