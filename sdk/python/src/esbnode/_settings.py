"""A unit's settings, described once for both the schema and the parsing."""

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from ._message import Error


class Settings(BaseModel):
    """A pydantic model that refuses unknown fields. An assembly writes `max_size` as `maxSize`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, alias_generator=to_camel, use_attribute_docstrings=True
    )


def parse(model: type[Settings], config: str) -> Settings:
    try:
        return model.model_validate_json(config)
    except ValidationError as mismatch:
        # Pydantic's own text quotes the values, which may be secrets.
        problems = (".".join(["config", *map(str, e["loc"])]) + ": " + e["msg"] for e in mismatch.errors())
        raise Error("invalid", "; ".join(problems)) from None
