"""What a `task.toml` may say."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
Text = Annotated[str, Field(min_length=1)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Release = Annotated[str, Field(pattern=r"^[\w.-]+==[\w.+!]+$")]
Positive = Annotated[float, Field(gt=0)]

DEFAULT_PROFILE = "small"


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Source(Table):
    path: Text | None = None
    pypi: Release | None = None
    sha256: Sha256 | None = None
    overlay: Text | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.pypi is None):
            raise ValueError("give either `path`, or `pypi` with `sha256`")
        if (self.pypi is None) != (self.sha256 is None):
            raise ValueError("`pypi` and `sha256` go together")
        return self


class Metric(Table):
    name: Text
    goal: Literal["max", "min"]
    best: float | None = None
    worst: float | Literal["baseline"] | None = None

    @model_validator(mode="after")
    def _range_follows_goal(self) -> Self:
        if (self.best is None) != (self.worst is None):
            raise ValueError("`best` and `worst` go together")
        if self.best is not None and isinstance(self.worst, float):
            gain = self.best - self.worst if self.goal == "max" else self.worst - self.best
            if gain <= 0:
                raise ValueError(f'with goal = "{self.goal}", `best` is no better than `worst`')
        return self


class Environment(Table):
    python: Annotated[str, Field(pattern=r"^\d+\.\d+(\.\d+)?$")] | None = None
    requirements: list[Text] | Text = []


class Alternative(Table):
    """A stand-in for a data file, which is never downloaded."""

    name: Name
    sha256: Sha256
    profiles: list[Name] | None = None


class Data(Table):
    """A file, from `url` or from the `member` of a wheel on PyPI, or a folder of the user's."""

    name: Name
    sha256: Sha256 | None = None
    url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    pypi: Release | None = None
    member: Text | None = None
    unpack: Literal["gzip"] | None = None
    alternative: list[Alternative] = []
    folder_env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = None
    profiles: list[Name] | None = None

    @property
    def raw_name(self) -> str:
        return self.name.removesuffix(".gz") if self.unpack else self.name

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.folder_env:
            if extra := self.model_fields_set - {"name", "folder_env", "profiles"}:
                raise ValueError(f"`{min(extra)}` does not go with `folder_env`")
        elif self.sha256 is None:
            raise ValueError("give `sha256` for a file, or `folder_env` for a folder")
        if self.unpack and not self.name.endswith(".gz"):
            raise ValueError('with unpack = "gzip", `name` ends in .gz')
        if (self.pypi is None) != (self.member is None):
            raise ValueError("`pypi` and `member` go together")
        if self.pypi and self.url:
            raise ValueError("give `url` or `pypi`, not both")
        return self


class Script(Table):
    """Trusted code, run in the task's folder."""

    run: Text
    timeout: Positive = 3600


class Stage(Table):
    run: Text
    name: Name | None = None
    timeout: Positive = 3600
    data: list[Name] = []
    quiet: bool = False
    memory_mb: Positive | None = None
    output_mb: Positive = 20_000
    carry_mb: Positive | None = None


class SandboxTable(Table):
    read: list[Text] = []


class Profile(Table):
    settings: dict[str, JsonValue] = {}
    timeout: Positive | None = None


class TaskSpec(Table):
    name: Name
    description: str = ""
    editable: Annotated[list[Text], Field(min_length=1)]
    protected: list[Text] = []
    suggested: list[Text] = []
    uses: list[Text] = []
    source: Source
    metric: Metric
    environment: Environment | None = None
    data: list[Data] = []
    prepare: Script | None = None
    profile: dict[Name, Profile] = {}
    sandbox: SandboxTable = SandboxTable()
    stage: Annotated[list[Stage], Field(min_length=1)]
    score: Script

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({data.raw_name for data in self.data}) < len(self.data):
            raise ValueError("two [[data]] tables have the same name")
        if len(set(self.stage_names)) < len(self.stage) or "score" in self.stage_names:
            raise ValueError('each [[stage]] needs a name of its own, other than "score"')
        stand_ins = [other for data in self.data for other in data.alternative]
        declared: list[Data | Alternative] = [*self.data, *stand_ins]
        for data in declared:
            if unknown := set(data.profiles or ()) - self.profiles.keys():
                raise ValueError(f"{data.name} names the unknown profile {min(unknown)!r}")
        return self

    @property
    def profiles(self) -> dict[str, Profile]:
        return {DEFAULT_PROFILE: Profile()} | self.profile

    @property
    def stage_names(self) -> list[str]:
        return [stage.name or f"stage-{n}" for n, stage in enumerate(self.stage, start=1)]
