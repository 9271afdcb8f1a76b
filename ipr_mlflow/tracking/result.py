"""What every job returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Result:
    """What a job did. `summary` says it in words."""

    run_id: str | None = None
    model_uri: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)
    version: str | None = None  # in the registry
    promoted: bool | None = None
    reasons: list[str] | None = None  # for or against promotion
    failed: list[str] | None = None  # the user's conditions of failure that hold: exit status 1
