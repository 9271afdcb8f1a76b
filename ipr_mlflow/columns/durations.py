"""Lengths of time and times of day as people write them: 2h 50m, 1:05:30, 22:45 and 10:45 PM.

A time of day is the time since midnight.
"""

import re

# What the two fields of 1:05 are. With three fields, or with AM or PM, the first is always hours.
HOURS_FIRST, MINUTES_FIRST = "h:mm", "m:ss"
MINUTE, HOUR, DAY = 60, 3_600, 86_400
YEAR = 365.25 * DAY
SECONDS_IN = {"min": MINUTE, "days": DAY}  # the units in which a column is read

# From the largest to the smallest, which is the order in which they must be written.
_WORDS = {
    "y|yrs?|years?": YEAR,
    "mos?|months?": YEAR / 12,
    "w|wks?|weeks?": 7 * DAY,
    "d|days?": DAY,
    "h|hrs?|hours?": HOUR,
    "m|mins?|minutes?": MINUTE,
    "s|secs?|seconds?": 1,
}
_WORDED = re.compile("".join(rf"(?:([0-9]+(?:\.[0-9]+)?) ?(?:{word})\.?,? ?)?" for word in _WORDS))
# ISO 8601's PT2H50M, as APIs write it. Without the T, P1D may as well be a part's code.
_ISO = re.compile(r"p((?:[0-9]+d)?)t((?:[0-9.]+[hms])+)")
_CLOCK = re.compile(
    r"(?:(?P<days>-?[0-9]+) days?,? \+?)?"  # as Python and pandas write a duration
    r"(?P<first>[0-9]{1,4})(?P<rest>(?::[0-5][0-9]){1,2})(?P<fraction>\.[0-9]+)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)


def seconds_in(text: str, two_fields: str = HOURS_FIRST) -> float | None:
    """The seconds that trimmed text stands for. None if it is no duration."""
    text = " ".join(text.lower().split())
    if clock := _CLOCK.fullmatch(text):
        return _clock_seconds(clock, two_fields)
    if iso := _ISO.fullmatch(text):
        return seconds_in("".join(iso.groups()))
    if re.match("-[0-9]", text):
        length = seconds_in(text[1:], two_fields)
        return length and -length
    if not text or not (worded := _WORDED.fullmatch(text)):
        return None
    counts = dict(zip(_WORDS.values(), worded.groups(), strict=True))
    if counts[YEAR] and counts[MINUTE] and not counts[HOUR]:  # 5y 3m
        counts[YEAR / 12], counts[MINUTE] = counts[MINUTE], None
    return sum(float(count) * seconds for seconds, count in counts.items() if count)


def is_ambiguous(text: str) -> bool:
    """Whether it may begin with hours or with minutes, as 1:05 does."""
    return bool(re.fullmatch("-?[0-9]+:[0-5][0-9]", text))


def _clock_seconds(clock: re.Match[str], two_fields: str) -> float | None:
    fields = [int(field) for field in (clock["first"] + clock["rest"]).split(":")]
    if clock["half"]:
        if fields[0] > 12:
            return None
        fields[0] = fields[0] % 12 + (12 if clock["half"] == "p" else 0)
    if len(fields) == 2:
        # Only seconds are written with a fraction.
        minutes_first = clock["fraction"] or (two_fields == MINUTES_FIRST and not clock["half"])
        fields = [0, *fields] if minutes_first else [*fields, 0]
    hours, minutes, seconds = fields
    whole = int(clock["days"] or 0) * DAY + hours * HOUR + minutes * MINUTE + seconds
    return whole + float(clock["fraction"] or 0)
