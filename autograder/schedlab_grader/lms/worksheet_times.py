"""Puts a date from Moodle's grading worksheet into English, for the course's reader of times."""

import re
from functools import cache

# Moodle's own words, beside the locale's, and those that only join a date's parts.
_OTHER_WORDS = {
    **{"öğleden önce": "AM", "öğleden sonra": "PM", "오전": "AM", "오후": "PM"},
    **dict.fromkeys(["de", "às"], ""),
}


@cache
def _english_words(language: str) -> dict[str, str]:
    from babel import Locale

    locale, english = Locale.parse(language), Locale("en")
    words = {locale.day_periods["format"]["abbreviated"][key]: key.upper() for key in ("am", "pm")}
    for context in ("format", "stand-alone"):
        words |= dict.fromkeys(locale.days[context]["wide"].values(), "")
        for number, month in locale.months[context]["wide"].items():
            words[month] = english.months["format"]["wide"][number]
    return {word.lower(): meaning for word, meaning in words.items()} | _OTHER_WORDS


def in_english(text: str, language: str) -> str:
    """A word that it does not know stays, so that the time is refused and not misread."""
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    text = re.sub(r"(\d{4})年 ?(\d+)月 ?(\d+)日", r"\1-\2-\3 ", text)
    words = _english_words(language)
    known = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    text = re.sub(
        rf"(?<!\w)(?:{known})(?!\w)",
        lambda word: words.get(word[0].lower(), word[0]),
        text,
        flags=re.IGNORECASE,
    )
    # Ukrainian writes 17:05 PM.
    text = re.sub(r"\b((?:1[3-9]|2\d):\d\d) PM", r"\1", text)
    return re.sub(r"[,،]|\(\w*\)|(?<=\d)\.(?= )", " ", text)
