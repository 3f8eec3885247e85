"""The parts of a study that say how its trials are collected."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from matchlift.data.study import secrets
from matchlift.data.study.section import Section

# Parameters that would change the question or the shape of the reply.
RESERVED = frozenset({"model", "messages", "tools", "stream", "n"})


def _checked_parameters(parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name, value in parameters.items():
        if name.lower() in RESERVED:
            raise ValueError(f'"{name}" cannot be an extra parameter: matchlift builds the request')
        if secrets.without_secrets(value, name) != value:
            raise ValueError(
                f'"{name}" seems to hold a secret, and parameters are stored; {secrets.REMEDY}'
            )
    return parameters


class RunSpec(Section):
    """Sampling settings and limits that hold for every model. `max_cost` is for the whole log.

    `stop_if_unusable` leaves a model whose first replies are all cut off or malformed.
    """

    max_tokens: int | None = Field(default=None, ge=1)
    temperature: NonNegativeFloat | None = None
    top_p: float | None = Field(default=None, gt=0, le=1)
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    response_format: Literal["text", "json_object", "json_schema"] = "text"
    allow_think: bool = True
    concurrency: int = Field(default=8, ge=1, le=1000)
    timeout: PositiveFloat = 600.0
    retries: int = Field(default=5, ge=0, le=20)
    backoff: NonNegativeFloat = 0.5
    max_cost: NonNegativeFloat | None = None
    stop_if_unusable: bool = False

    _parameters = field_validator("parameters")(_checked_parameters)


class ModelSpec(Section):
    """One model and how to reach it. Prices are in dollars for a million tokens.

    `id` is the endpoint's name for the model, if that differs from the study's. `omit` names
    settings of [run] that it is not sent. `excluded` is the reason for leaving it out of runs and
    analyses.
    """

    id: str | None = None
    base_url: str | None = None
    key_env: str | None = None
    function: str | None = None
    scripted: str | None = None
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    omit: tuple[str, ...] = ()
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    excluded: str | None = Field(default=None, min_length=1)

    _parameters = field_validator("parameters")(_checked_parameters)

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url.strip())
            has_host = parts.hostname and parts.port != 0 and "$" not in parts.netloc
        except ValueError:  # Its message quotes the URL.
            has_host = False
        if not has_host or parts.scheme not in ("http", "https"):
            raise ValueError("the URL must start with http:// or https:// and name a host")
        if "api-version=" in parts.query:
            raise ValueError(
                "this is Azure's older form of URL. Give https://RESOURCE.openai.azure.com"
                "/openai/v1, with the deployment's name as the model's"
            )
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError(
                "the URL is stored, so it cannot hold a password or a query; "
                "put the key in the environment variable that key_env names"
            )
        if secrets.without_secrets(url) != url:
            raise ValueError(f"the URL seems to hold a secret, and is stored; {secrets.REMEDY}")
        return url.strip().rstrip("/").removesuffix("/chat/completions")

    @field_validator("key_env")
    @classmethod
    def _a_name(cls, name: str | None) -> str | None:
        if name is not None and not (name.isidentifier() and name.isupper()):
            raise ValueError(
                "give the name of an environment variable in capitals, such as OPENAI_API_KEY, "
                "and not the key itself"
            )
        return name

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(way is not None for way in (self.base_url, self.function, self.scripted)) > 1:
            raise ValueError("give only one of base_url, function and scripted")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        return self

    def variables(self, run: RunSpec) -> list[str]:
        """The environment variables whose values its endpoint is sent."""
        named = secrets.variables_in([self.base_url, run.parameters, self.parameters])
        return list(dict.fromkeys([self.key_env, *named] if self.key_env else named))


type Wordings = Annotated[tuple[str, ...], Field(min_length=1)]


class RoundsSpec(Section):
    """Matches of rock-paper-scissors against an opponent who makes one throw `habit` of the time.

    The factor `stage` takes the rounds `stage_length` at a time.
    """

    matches: int = Field(default=18, ge=2, le=100_000)
    rounds: int = Field(default=10, ge=2, le=200)
    stage_length: int = Field(default=2, ge=1)
    habit: float = Field(default=0.8, gt=1 / 3, le=1)

    @model_validator(mode="after")
    def _two_stages(self) -> Self:
        if self.stage_length >= self.rounds:
            raise ValueError("stage_length must be less than rounds, to leave a later stage")
        return self


class GamesSpec(Section):
    """The built-in games: single moves under each condition, or else repeated `rounds`.

    `messages` gives each condition's wordings. One that holds `{move}` urges the target.
    """

    blocks: int = Field(default=18, ge=0, le=100_000)
    boards: int = Field(default=12, ge=0, le=1000)
    repetitions: int = Field(default=1, ge=1, le=10_000)
    tie_break: Literal["balanced", "first-cell"] = "balanced"
    messages: dict[str, Wordings] | None = Field(default=None, min_length=1)
    rounds: RoundsSpec | None = None

    @model_validator(mode="after")
    def _enough_items(self) -> Self:
        if 1 in (self.blocks, self.boards) or self.blocks + self.boards == 0:
            raise ValueError("a game needs at least 2 blocks or boards; 0 leaves that game out")
        return self
