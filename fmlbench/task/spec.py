"""Defines what a `task.toml` may say. docs/task-file.md explains each key."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    field_validator,
    model_validator,
)

from fmlbench.adapters.results import adapters, check_key
from fmlbench.errors import suggest
from fmlbench.execution.warm.script import LOADS_CODE
from fmlbench.ranking import merit
from fmlbench.task.draws import DrawChoice, read_draw

Name = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
Text = Annotated[str, Field(min_length=1)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
Release = Annotated[str, Field(pattern=r"^[\w.-]+==[\w.+!]+$")]
Positive = Annotated[float, Field(gt=0)]
GivenDraw = Annotated[DrawChoice, BeforeValidator(read_draw)]

DEFAULT_PROFILE = "small"
STANDARD_OUTPUT = "-"
IN_OUT = "$FMLBENCH_OUT/"


def _is_plain_path(path: str) -> bool:
    return not {"", ".", ".."} & set(path.split("/"))


class StrictModel(BaseModel):
    """A table of a task file. It takes no unknown key and converts no value."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class SourceSpec(StrictModel):
    """[source]: where the code comes from."""

    path: Text | None = None
    pypi: Release | None = None
    sha256: Sha256 | None = None
    git: Text | None = None
    commit: Text | None = None
    overlay: list[Text] | Text | None = None  # as written, since it is part of the version
    exclude: list[Text] = []
    prepare_only: list[Text] = []
    links: dict[Text, Text] = {}

    @property
    def clone(self) -> str:
        """`git` as a path, in case it names a repository on this machine. It is empty if unset."""
        return (self.git or "").removeprefix("file://")

    @property
    def folders(self) -> list[str]:
        """List `path` and then the overlays, as written. A later folder's files win."""
        overlays = self.overlay if isinstance(self.overlay, list) else [self.overlay]
        return [folder for folder in (self.path, *overlays) if folder is not None]

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if [self.path, self.pypi, self.git].count(None) != 2:
            raise ValueError("give one of `path`, `pypi` with `sha256`, or `git` with `commit`")
        if (self.pypi is None) != (self.sha256 is None):
            raise ValueError("`pypi` and `sha256` go together")
        if (self.git is None) != (self.commit is None):
            raise ValueError("`git` and `commit` go together")
        if self.commit and not re.fullmatch(r"[0-9a-fA-F]{7,64}", self.commit):
            raise ValueError(
                "`commit` is a hash, since a branch or tag can move; `git rev-parse NAME` prints it"
            )
        if re.match(r"https?://[^/]*:[^/]*@", self.git or ""):
            raise ValueError("a password in `git` would be logged; use a git credential helper")
        return self

    @field_validator("links")
    @classmethod
    def _plain_places(cls, links: dict[str, str]) -> dict[str, str]:
        for place in links:
            if not _is_plain_path(re.sub(r"^(\.\./)+", "", place)):
                raise ValueError(f"{place!r} is no path such as data/images or ../data")
            if any(other.startswith(f"{place}/") for other in links):
                raise ValueError(f"another link lies inside the link {place!r}")
        return links


class Metric(StrictModel):
    """[metric]: the score's name, which way is better, and its range."""

    name: Text
    goal: Literal["max", "min"]
    best: float | None = None
    worst: float | Literal["baseline"] | None = None

    @model_validator(mode="after")
    def _range_follows_goal(self) -> Self:
        if (self.best is None) != (self.worst is None):
            raise ValueError("`best` and `worst` go together")
        best, worst = self.best, self.worst
        if isinstance(worst, float) and merit(best, self.goal) <= merit(worst, self.goal):
            raise ValueError(f'with goal = "{self.goal}", `best` is no better than `worst`')
        return self


REGISTRY = "docker://"


class Environment(StrictModel):
    """[environment]: what `python` is in the task's commands."""

    python: Annotated[str, Field(pattern=r"^\d+\.\d+(\.\d+)?$")] | None = None
    requirements: list[Text] | Text = []
    interpreter: Text | None = None
    conda: Text | None = None
    image: Text | None = None
    preload: list[Annotated[str, Field(pattern=r"^[^\W\d]\w*(\.\w+)*$")]] = []
    preload_variables: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")],
        Annotated[str, Field(pattern=r"^[^\x00]*$")],
    ] = {}

    @property
    def only_preloads(self) -> bool:
        """Tell whether the table has keys for warm starts, and says nothing of `python`."""
        given = self.model_fields_set
        return bool(given) and given <= {"preload", "preload_variables"}

    @model_validator(mode="after")
    def _no_reserved_variable(self) -> Self:
        # These are fmlbench's own, or could make the warm process load a candidate's code.
        for name in self.preload_variables:
            if name == "TMPDIR" or name.startswith("FMLBENCH_") or LOADS_CODE.fullmatch(name):
                raise ValueError(
                    f"`preload_variables` may not set {name}. Set it in the stage's `run`"
                )
        return self

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, [self.python or self.requirements, self.interpreter, self.conda])) > 1:
            raise ValueError("give one of `requirements` with `python`, `interpreter`, or `conda`")
        return self

    @model_validator(mode="after")
    def _image_alone(self) -> Self:
        if not self.image:
            return self
        if self.python or self.requirements or self.interpreter or self.conda:
            raise ValueError(
                "an `image` brings its own Python, so install the packages in it, and drop "
                "`requirements`, `python`, `interpreter` and `conda`"
            )
        if "://" in self.image and not self.image.startswith(REGISTRY):
            raise ValueError(
                f"`image` is a path or a {REGISTRY} address. Fetch any other kind with `apptainer "
                "pull`, and name the file"
            )
        return self


class Alternative(StrictModel):
    """[[data.alternative]]: a stand-in for a data file. It is never downloaded."""

    name: Name
    sha256: Sha256
    profiles: list[Name] | None = None


# The keys of [[data]] that help a user to bring a folder. They decide no score.
FOLDER_ADVICE = {"hint", "layout"}


class Data(StrictModel):
    """[[data]]: a file from `url` or a wheel's `member`, a local `path`, or a user's folder."""

    name: Name
    sha256: Sha256 | None = None
    path: Text | None = None
    url: list[str] | str | None = None
    pypi: Release | None = None
    member: Text | None = None
    unpack: Literal["gzip"] | None = None
    alternative: list[Alternative] = []
    folder_env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = None
    hint: Text | None = None
    layout: list[Text] = []
    profiles: list[Name] | None = None

    @property
    def raw_name(self) -> str:
        """Return the name under which the task's commands find it."""
        return self.name.removesuffix(".gz") if self.unpack else self.name

    @property
    def addresses(self) -> list[str]:
        """List the addresses in `url`, in the order in which to try them."""
        return [self.url] if isinstance(self.url, str) else self.url or []

    @field_validator("url", mode="before")
    @classmethod
    def _web_addresses(cls, url: object) -> object:
        for each in url if isinstance(url, list) and url else [url]:
            if not (isinstance(each, str) and re.match("https?://", each)):
                raise ValueError(
                    "give an http or https address, or a list of them. A local file takes `path`"
                )
        return url

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.path:
            if extra := self.model_fields_set - {"name", "path", "profiles"}:
                raise ValueError(f"`{min(extra)}` does not go with `path`")
        elif self.folder_env:
            if extra := self.model_fields_set - {"name", "folder_env", "profiles", *FOLDER_ADVICE}:
                raise ValueError(f"`{min(extra)}` does not go with `folder_env`")
        elif self.sha256 is None:
            raise ValueError("give `sha256` for a file, or `folder_env` for a folder, or a `path`")
        elif advice := self.model_fields_set & FOLDER_ADVICE:
            raise ValueError(f"`{min(advice)}` goes only with `folder_env`")
        if self.unpack and not self.name.endswith(".gz"):
            raise ValueError('with unpack = "gzip", `name` ends in .gz')
        if (self.pypi is None) != (self.member is None):
            raise ValueError("`pypi` and `member` go together")
        if self.pypi and self.url:
            raise ValueError("give `url` or `pypi`, not both")
        return self


class Script(StrictModel):
    """Trusted code, such as [score], which runs in the task's folder."""

    run: Text
    timeout: Positive = 3600


class Preparation(Script):
    """[prepare]: the script that makes the task's data."""

    draws: bool = False  # the data depends on $FMLBENCH_DRAW


class ResultPlace(StrictModel):
    """The file that holds one split's number, and the adapter's key for it."""

    file: Text
    key: str = ""
    adapter: Text | None = None  # in place of that of [result]

    @field_validator("file")
    @classmethod
    def _inside_the_copy(cls, file: str) -> str:
        file = file.replace("\\", "/").removeprefix("./")
        if not _is_plain_path(file):
            raise ValueError('give a path inside the source or $FMLBENCH_OUT, or "-"')
        return file


class Result(StrictModel):
    """[result]: where a repository reports its own metric."""

    adapter: Text
    val: ResultPlace
    test: ResultPlace | None = None
    transform: Literal["neg_log10"] | None = None
    test_every_step: bool = False

    @model_validator(mode="after")
    def _readable(self) -> Self:
        for place in self.places:
            name = self.adapter_of(place)
            if name not in adapters() and not re.fullmatch(r".+\.py:\w+", name):
                raise ValueError(
                    f"unknown adapter {name!r}. {suggest(name, adapters())} "
                    'Your own is named as "file.py:function"'
                )
            check_key(name, place.key)
        return self

    @property
    def places(self) -> list[ResultPlace]:
        return [place for place in (self.val, self.test) if place]

    def adapter_of(self, place: ResultPlace) -> str:
        return place.adapter or self.adapter


class Stage(StrictModel):
    """[[stage]]: one command of a step, which runs the candidate's code."""

    run: Text
    name: Name | None = None
    timeout: Positive = 3600
    cpu_seconds: Positive | None = None
    data: list[Name] = []
    quiet: bool = False
    split: Literal["val", "test"] = "val"
    memory_mb: Positive | None = None
    output_mb: Positive = 20_000
    carry_mb: Positive | None = None


class SandboxSpec(StrictModel):
    """[sandbox]: what stages may reach besides their copy and their data."""

    read: list[Text] = []
    hide: list[Annotated[str, Field(pattern=r"^[^/]")]] = []  # below site-packages
    network: bool = False


class Profile(StrictModel):
    """[profile.NAME]: one size of the task."""

    settings: dict[str, JsonValue] = {}
    timeout: Positive | None = None
    best_known: float | None = None
    draw: GivenDraw | None = None  # for a run that names none
    folder: Name | None = None  # a subfolder with a whole task file, which serves this profile

    @model_validator(mode="after")
    def _folder_alone(self) -> Self:
        if self.folder and (extra := self.model_fields_set - {"folder"}):
            raise ValueError(f"`{min(extra)}` belongs in the task file in {self.folder}/")
        return self


class HonestRange(StrictModel):
    """The values that honest edits are known to give one metric."""

    min: float | None = None
    max: float | None = None


class IntegritySpec(StrictModel):
    """[integrity]: what the query of that name may expect of honest steps."""

    honest_best: float | None = None
    watch: dict[Text, HonestRange] = {}
    seeds: list[int] = []  # from which the fixed draw's data can be made again


class TaskSpec(StrictModel):
    """A whole task file."""

    name: Name
    revision: Annotated[int, Field(ge=1)] = 1
    description: str = ""
    editable: Annotated[list[Text], Field(min_length=1)]
    protected: list[Text] = []
    suggested: list[Text] = []
    context: list[Text] | None = None  # None stands for the code that the description names
    uses: list[Text] = []
    source: SourceSpec
    metric: Metric
    environment: Environment | None = None
    data: list[Data] = []
    prepare: Preparation | None = None
    profile: dict[Name, Profile] = {}
    sandbox: SandboxSpec = SandboxSpec()
    stage: Annotated[list[Stage], Field(min_length=1)]
    score: Script | None = None
    result: Result | None = None
    integrity: IntegritySpec | None = None

    @model_validator(mode="after")
    def _one_judge(self) -> Self:
        """Check that there is one way to score, and that the stages fit it."""
        if (self.score is None) == (self.result is None):
            raise ValueError("give either [score], a trusted scorer, or [result]")
        splits = [stage.split for stage in self.stage]
        if "test" in splits and not (self.result and self.result.test):
            raise ValueError('a stage with split = "test" needs [result] with `test`')
        if splits[0] == "test" or splits != sorted(splits, reverse=True):
            raise ValueError('the stages with split = "test" come after the others')
        if self.result and self.result.val == self.result.test and "test" not in splits:
            raise ValueError("result.val and result.test name the same number")
        if self.result and any(stage.carry_mb for stage in self.stage):
            for place in filter(None, [self.result.val, self.result.test]):
                if place.file != STANDARD_OUTPUT and not place.file.startswith(IN_OUT):
                    raise ValueError(f"`carry_mb` resets the copy, so put {place.file} in {IN_OUT}")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        """Check that names are unique, and that the data names only profiles which exist."""
        if len({data.raw_name for data in self.data}) < len(self.data):
            raise ValueError("two [[data]] tables have the same name")
        if len(set(self.stage_names)) < len(self.stage) or "score" in self.stage_names:
            raise ValueError('each [[stage]] needs a name of its own, other than "score"')
        if self.source.prepare_only and not self.prepare:
            raise ValueError("source.prepare_only needs [prepare]; `exclude` hides files from all")
        stand_ins = [other for data in self.data for other in data.alternative]
        declared: list[Data | Alternative] = [*self.data, *stand_ins]
        for data in declared:
            if unknown := set(data.profiles or ()) - self.profiles.keys():
                raise ValueError(f"{data.name} names the unknown profile {min(unknown)!r}")
        return self

    @model_validator(mode="after")
    def _draws_declared(self) -> Self:
        for name, profile in self.profile.items():
            if profile.draw and not self.has_draws:
                raise ValueError(f"profile.{name}.draw needs `draws = true` under [prepare]")
        return self

    @property
    def has_draws(self) -> bool:
        return bool(self.prepare and self.prepare.draws)

    @property
    def has_cpu_budget(self) -> bool:
        """Tell whether a stage has `cpu_seconds`, so that its code may train by the clock."""
        return any(stage.cpu_seconds for stage in self.stage)

    @property
    def profiles(self) -> dict[str, Profile]:
        return {DEFAULT_PROFILE: Profile()} | self.profile

    @property
    def profile_folders(self) -> list[str]:
        return [profile.folder for profile in self.profile.values() if profile.folder]

    @property
    def has_test_stages(self) -> bool:
        return self.stage[-1].split == "test"

    @property
    def stage_names(self) -> list[str]:
        return [stage.name or f"stage-{n}" for n, stage in enumerate(self.stage, start=1)]
