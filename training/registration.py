"""Invented registrations. Their characters are drawn at random, so no country's prefixes can be learnt."""

import re
from random import Random

from training.lettering import DIGITS, LETTERS

# Many countries leave out the letters that look like digits, so in doubt a stroke is a 1.
LETTER_WEIGHTS = [{"I": 0.45, "O": 0.5, "Q": 0.55}.get(each, 1) for each in LETTERS]


def invent_form(dice: Random, length: int, most_spaces: int = 2) -> str:
    """Runs of letters (`@`) and of digits (`#`), which a space most often parts."""
    is_digit, unrest = dice.random() < 0.35, dice.choice((0.15, 0.25, 0.55))
    form = ""
    for position in range(length):
        switches = position > 0 and dice.random() < unrest * (0.8 if is_digit else 1.3)
        is_digit ^= switches
        if position > 0 and form.count(" ") < most_spaces and dice.random() < (0.4 if switches else 0.07):
            form += " "
        form += "#" if is_digit else "@"
    return form


def fill_in(dice: Random, form: str) -> str:
    """`?` is either kind. Whatever else the form holds is kept, for stamp()."""
    text = ""
    for place in form:
        kind = dice.choice("@#") if place == "?" else place
        text += (
            dice.choice(DIGITS) if kind == "#" else dice.choices(LETTERS, LETTER_WEIGHTS)[0] if kind == "@" else kind
        )
    return text


def characters_of(text: str) -> str:
    return re.sub("[^0-9A-Z]", "", text)
