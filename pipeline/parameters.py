"""Checked, immutable sets of parameters that users give by name."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from stereoline.errors import StereolineError, unknown


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, owner: str, values: Mapping[str, Any], other_keys: tuple[str, ...] = ()) -> Self:
        """A fault is named as `owner.key`. `other_keys` are those that the owner takes besides."""
        for key, value in values.items():
            if key not in cls.model_fields:
                raise unknown("key", f"{owner}.{key}", (f"{owner}.{name}" for name in (*other_keys, *cls.model_fields)))
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise StereolineError(f"{owner}.{key} cannot be {value}: it is no switch; give it a value")
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            if isinstance(cause := fault.get("ctx", {}).get("error"), StereolineError):
                raise StereolineError(f"{owner}.{fault['loc'][0]}: {cause}") from None
            advice = (
                fault["msg"]
                .removeprefix("Value error, ")
                .replace("Input", "it")
                .replace("valid tuple", "list, as in [3, 6]")
            )
            raise StereolineError(f"{owner}.{fault['loc'][0]} cannot be {fault['input']!r}: {advice}") from None
