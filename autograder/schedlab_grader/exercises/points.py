"""The one rounding of every score that is shown or exported. Stored scores are not rounded."""

_PLACES = 4


def rounded(points: float) -> float:
    return round(points, _PLACES)


def score_text(points: float) -> str:
    return f"{rounded(points):z.{_PLACES}f}".rstrip("0").rstrip(".")


def points_text(points: float) -> str:
    number = score_text(points)
    return "1 point" if number == "1" else f"{number} points"
