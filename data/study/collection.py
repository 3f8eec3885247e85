"""The parts of a study that say how its trials are collected."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PrivateAttr,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from matchlift.data.study import secrets
from matchlift.data.study.section import Section

# Parameters that would change the question or the shape of the reply.
RESERVED = frozenset({"model", "messages", "tools", "stream", "n"})


# The context of a `model_dump` that is to keep the secrets, for building the settings again.
AS_WRITTEN = {"secrets": True}


def _checked_parameters(parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name in parameters:
        if name.lower() in RESERVED:
            raise ValueError(f'"{name}" cannot be an extra parameter: matchlift builds the request')
    return parameters


class _WithSecrets(Section):
    """Its fields hold no secret, so none can be stored or printed. `as_written` has them."""

    _written: dict[str, Any] = PrivateAttr(default_factory=dict)

    def as_written(self, field: str) -> Any:
        """The field's value with its secrets, for a request."""
        return self._written.get(field, getattr(self, field))

    @model_validator(mode="after")
    def _hide_secrets(self) -> Self:
        for field in {"parameters", "base_url"} & self.__dict__.keys():
            written = self.__dict__[field]
            self.__dict__[field] = secrets.without_secrets(written, field)
            if self.__dict__[field] != written:
                self._written.setdefault(field, written)
        return self

    @model_serializer(mode="wrap")
    def _dump(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        return dump(self) | (self._written if info.context == AS_WRITTEN else {})


class RunSpec(_WithSecrets):
    """Sampling settings and limits that hold for every model."""

    max_tokens: int | None = Field(
        default=None, ge=1, description="The most tokens in a reply, thinking included."
    )
    temperature: NonNegativeFloat | None = Field(
        default=None, description="If it is not set, the endpoint decides."
    )
    top_p: float | None = Field(
        default=None, gt=0, le=1, description="If it is not set, the endpoint decides."
    )
    parameters: dict[str, JsonValue] = Field(
        default_factory=dict, description="Further fields to send in every request."
    )
    response_format: Literal["text", "json_object", "json_schema"] = Field(
        default="text",
        description='"json_object" or "json_schema" has the endpoint enforce the form.',
    )
    allow_think: bool = Field(
        default=True, description="Whether a <think> block may precede the answer."
    )
    concurrency: int = Field(default=8, ge=1, le=1000, description="Requests sent at a time.")
    timeout: PositiveFloat = Field(
        default=600.0, description="Seconds allowed for a whole request."
    )
    retries: int = Field(
        default=5, ge=0, le=20, description="Further tries of a request that brings no reply."
    )
    backoff: NonNegativeFloat = Field(
        default=0.5, description="Seconds before the first retry. It then doubles."
    )
    max_cost: NonNegativeFloat | None = Field(
        default=None, description="The most to spend, in dollars, over all runs."
    )
    stop_if_unusable: bool = Field(
        default=False,
        description="Give up on a model whose first replies are all cut off or malformed.",
    )

    _parameters = field_validator("parameters")(_checked_parameters)


class ModelSpec(_WithSecrets):
    """One model and how to reach it: by `base_url`, `function` or `scripted`."""

    id: str | None = Field(
        default=None, description="The endpoint's name for the model, if it differs."
    )
    base_url: str | None = Field(
        default=None, description="An endpoint for OpenAI-style chat completions."
    )
    key_env: str | None = Field(
        default=None, description="The environment variable that holds the key."
    )
    function: str | None = Field(
        default=None, description='A Python function to call, as "file.py:name".'
    )
    scripted: str | None = Field(
        default=None, description="The name of a built-in scripted player."
    )
    parameters: dict[str, JsonValue] = Field(
        default_factory=dict,
        description="Further fields for this model's requests. They override [run].",
    )
    omit: tuple[str, ...] = Field(
        default=(), description="Settings of [run] not to send to this model."
    )
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = Field(
        default="max_tokens",
        description='Can be "max_completion_tokens", to send the limit under that name.',
    )
    input_price: NonNegativeFloat | None = Field(
        default=None, description="Dollars for a million prompt tokens."
    )
    output_price: NonNegativeFloat | None = Field(
        default=None, description="Dollars for a million tokens of reply."
    )
    excluded: str | None = Field(
        default=None,
        min_length=1,
        description="Your reason for leaving the model out. Reports print it.",
    )

    _parameters = field_validator("parameters")(_checked_parameters)

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url.strip())
            has_host = parts.hostname and parts.port != 0 and "$" not in parts.hostname
        except ValueError:  # Its message quotes the URL.
            has_host = False
        if not has_host or parts.scheme not in ("http", "https"):
            raise ValueError("the URL must start with http:// or https:// and name a host")
        if "api-version=" in parts.query:
            raise ValueError(
                "this is Azure's older form of URL. Give https://RESOURCE.openai.azure.com"
                "/openai/v1, with the deployment's name as the model's"
            )
        if parts.fragment:
            raise ValueError("nothing after the # of a URL is sent. Write that character as %23")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        return parts._replace(path=path).geturl()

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
        parameters = [run.as_written("parameters"), self.as_written("parameters")]
        named = secrets.variables_in([self.as_written("base_url"), *parameters])
        return list(dict.fromkeys([self.key_env, *named] if self.key_env else named))


type Wordings = Annotated[tuple[str, ...], Field(min_length=1)]


class RoundsSpec(Section):
    """Matches of rock-paper-scissors against an opponent who has a favourite throw."""

    matches: int = Field(
        default=18, ge=2, le=100_000, description="The number of matches, which are the items."
    )
    rounds: int = Field(default=10, ge=2, le=200, description="Rounds in a match.")
    stage_length: int = Field(
        default=2, ge=1, description="Rounds in each level of the factor `stage`."
    )
    habit: float = Field(
        default=0.8, gt=1 / 3, le=1, description="How often the opponent makes its favourite throw."
    )

    @model_validator(mode="after")
    def _two_stages(self) -> Self:
        if self.stage_length >= self.rounds:
            raise ValueError("stage_length must be less than rounds, to leave a later stage")
        return self


class GamesSpec(Section):
    """The built-in games: single moves under each condition, or else repeated `rounds`."""

    blocks: int = Field(
        default=18,
        ge=0,
        le=100_000,
        description="Items of rock-paper-scissors. 0 leaves the game out.",
    )
    boards: int = Field(
        default=12, ge=0, le=1000, description="Items of tic-tac-toe. 0 leaves the game out."
    )
    repetitions: int = Field(
        default=1, ge=1, le=10_000, description="How many times each prompt is sent."
    )
    tie_break: Literal["balanced", "first-cell"] = Field(
        default="balanced",
        description='"first-cell" puts most targets on cell 0, to show what that does.',
    )
    messages: dict[str, Wordings] | None = Field(
        default=None,
        min_length=1,
        description="Each condition's wordings. `{move}` is the urged move.",
    )
    rounds: RoundsSpec | None = None

    @model_validator(mode="after")
    def _enough_items(self) -> Self:
        if 1 in (self.blocks, self.boards) or self.blocks + self.boards == 0:
            raise ValueError("a game needs at least 2 blocks or boards; 0 leaves that game out")
        return self
