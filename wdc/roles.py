"""What a setting means for a study. Each setting declares one role on its field, and all else is derived from it."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field
from pydantic.fields import FieldInfo


@dataclass(frozen=True)
class Role:
    """What may be done with the settings of one kind."""

    name: str
    search: Literal["freely", "as an objective", "never"] = "never"
    reason: str = ""
    """Why a search over it would be unfair."""
    resume: Literal["fixed", "free", "free unless timed"] = "fixed"
    """Whether it may change when a run or a sweep goes on."""
    evaluate: bool = False
    """Whether it may change when a stored model is scored."""
    column: bool = False
    """Whether it changes the inputs that are scored. Results that differ in it never share a report's column."""


_OTHER_INPUTS = "its trials would be compared on different validation data"
_MILDEST = "it changes the validation inputs, so a search would just pick the mildest value"

LOCATION = Role("where the data lies", reason=_OTHER_INPUTS, resume="free", evaluate=True, column=True)
READING = Role("how the data is read", reason=_OTHER_INPUTS, evaluate=True, column=True)
SPLIT = Role("what is held out", reason=_OTHER_INPUTS, evaluate=True, column=True)
FORM = Role("what of the data is used", reason=_OTHER_INPUTS, column=True)
TESTED = Role("what is tested", search="as an objective", reason=_MILDEST, evaluate=True, column=True)
USE = Role("how the model is used", search="as an objective", reason=_MILDEST, evaluate=True)
TRAINED = Role("what is trained", search="freely")
SEED = Role("chance", reason="that would pick the luckiest seed (search.seeds gives a mean over seeds)")
MEASURED = Role("what is measured", reason="it changes how a model is measured, and not the model", evaluate=True)
MACHINE = Role("where it runs", reason="it decides how workers are started", resume="free unless timed", evaluate=True)
BOOKKEEPING = Role("bookkeeping", reason="it does not affect a trial", resume="free", evaluate=True)


@dataclass(frozen=True)
class Formerly:
    """The value that gives the behaviour of records which were stored before the setting existed."""

    value: Any


@dataclass(frozen=True)
class Marks:
    """Exceptions to a role, and facts that other code needs about one setting."""

    evaluate: bool = False
    """It may change when a stored model is scored, whatever its role says."""
    length: bool = False
    """It sets how long training lasts, so trials that differ in it cannot be compared epoch by epoch."""
    unfair_with: str | None = None
    """Another setting under which this one changes how many validation inputs are scored."""
    belongs_to: str | None = None
    """Another setting that it refines. It goes back to its default when that one is given anew for a stored model."""


def setting(role: Role, default: Any, description: str, *facts: Formerly | Marks, **limits: Any) -> Any:
    """A field of a group of settings. `limits` are pydantic's, such as `ge=1`."""
    field = Field(default, description=description, **limits)
    field.metadata += [role, *facts]
    return field


def role_of(field: FieldInfo) -> Role:
    (role,) = (fact for fact in field.metadata if isinstance(fact, Role))
    return role


def marks_of(field: FieldInfo) -> Marks:
    return next((fact for fact in field.metadata if isinstance(fact, Marks)), Marks())


def former_value(field: FieldInfo) -> Any:
    """What a stored record means by lacking this setting."""
    return next((fact.value for fact in field.metadata if isinstance(fact, Formerly)), field.default)
