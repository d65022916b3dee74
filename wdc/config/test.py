"""The settings that say what a trained model is tested under."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, model_validator

from wdc.config.presets import MOST_SEVERITY, check_spelling
from wdc.roles import MEASURED, Formerly, Marks, setting
from wdc.settings import Settings

SUITES = ("severities", "presets", "common", "none")


class Entry(NamedTuple):
    """One word of `test.suite`: a suite, a preset or a chain, and the severities that follow its `@`, if any."""

    name: str
    severities: tuple[float, ...]

    @classmethod
    def read(cls, word: str) -> "Entry":
        name, at, numbers = word.partition("@")
        if at and not re.fullmatch(r"\d*\.?\d+(/\d*\.?\d+)*", numbers):
            raise ValueError(f"cannot read the severities in {word}. Write them last, as in fog+pixelate@0.2/0.6/1")
        severities = tuple(map(float, numbers.split("/"))) if at else ()
        if any(severity > MOST_SEVERITY for severity in severities):
            raise ValueError(f"a severity must be at most {MOST_SEVERITY}")
        return cls(name if name in SUITES else check_spelling(name, SUITES), severities)


def _joined(value: object) -> object:
    return " ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _checked(suite: str) -> str:
    words = suite.replace(",", " ").split()
    for word in words:
        Entry.read(word)
    return " ".join(words) or "none"


class TestConfig(Settings):
    __test__ = False  # for pytest, which collects classes by their names

    suite: Annotated[str, BeforeValidator(_joined), AfterValidator(_checked)] = setting(
        MEASURED,
        "severities",
        "What the model is tested under: `severities`, `presets`, `common`, `none`, or a list like `fog snow@0.2/1`.",
        Formerly("none"),
        Marks(belongs_to="test.source"),
    )
    source: str | None = setting(
        MEASURED,
        None,
        "A benchmark's published files, in place of generated corruptions. They imply `common`.",
        Marks(belongs_to="test.suite"),
        min_length=1,
    )

    @model_validator(mode="before")
    @classmethod
    def _files_imply_their_suite(cls, given: Any) -> Any:
        return {"suite": "common"} | given if isinstance(given, dict) and given.get("source") else given

    @property
    def entries(self) -> list[Entry]:
        return [Entry.read(word) for word in self.suite.split()]
