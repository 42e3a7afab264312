"""Characters and words as coverage from 0 to 255.

A typeface is a number. It stands for an open font or for drawn strokes, with a weight. A font's glyphs are kept as
distance fields, so that it can be stretched to any width and still have that weight.
"""

import os
import re
from functools import cache
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from training.paint import Array
from training.strokes import stroke_glyph

DIGITS = "0123456789"
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

# Road-sign, engineering and condensed faces, which are what plates are stamped in.
PLATE_FONTS = (
    "opentype/allerta/allerta_medium.otf",
    "opentype/b612/B612-Regular.otf",
    "opentype/b612/B612Mono-Regular.otf",
    "opentype/bebas-neue/BebasNeue-Bold.otf",
    "opentype/bebas-neue/BebasNeue-Regular.otf",
    "opentype/dosis/Dosis-SemiBold.otf",
    "opentype/gemunu-libre/GemunuLibre-Medium.otf",
    "opentype/league-mono/LeagueMono-CondensedMedium.otf",
    "opentype/league-mono/LeagueMono-NarrowRegular.otf",
    "opentype/national-park/NationalPark-Regular.otf",
    "opentype/ocr-b/OCRB.otf",
    "opentype/play/Play-Regular.otf",
    "truetype/dejavu/DejaVuSansMono.ttf",
    "truetype/jetbrains-mono/JetBrainsMono-Medium.ttf",
    "truetype/liberation/LiberationSans-Regular.ttf",
    "truetype/liberation/LiberationSansNarrow-Bold.ttf",
    "truetype/opendin/OSP-DIN.ttf",
    "truetype/osifont/osifont.ttf",
    "truetype/roadgeek/RG2014B.ttf",
    "truetype/roadgeek/RG2014C.ttf",
    "truetype/roadgeek/RG2014D.ttf",
    "truetype/roadgeek/RG2014E.ttf",
    "truetype/roboto/unhinted/RobotoCondensed-Medium.ttf",
    "truetype/roboto/unhinted/RobotoCondensed-Regular.ttf",
    "truetype/routed-gothic/routed-gothic-narrow.ttf",
    "truetype/routed-gothic/routed-gothic.ttf",
)
SCRIPT_FONTS = (
    "opentype/dancingscript/DancingScript-Bold.otf",
    "opentype/kaushanscript/KaushanScript-Regular.otf",
    "opentype/lobster/lobster.otf",
)
SIGN_FONTS = (
    *PLATE_FONTS[::2],
    *SCRIPT_FONTS,
    "truetype/dejavu/DejaVuSans-Bold.ttf",
    "truetype/dejavu/DejaVuSerif-Bold.ttf",
    "truetype/liberation/LiberationSans-Bold.ttf",
    "truetype/liberation/LiberationSans-BoldItalic.ttf",
    "truetype/liberation/LiberationSerif-Bold.ttf",
    "truetype/liberation/LiberationSerif-Italic.ttf",
    "truetype/liberation/LiberationSerif-Regular.ttf",
    "truetype/roboto/unhinted/RobotoTTF/Roboto-Black.ttf",
)
ICON_FONT = "opentype/font-awesome/FontAwesome.otf"
IDEOGRAPH_FONT = "truetype/wqy/wqy-microhei.ttc"

CAPITAL_HEIGHT = 64  # Of a glyph's field, in pixels.
BORDER = 4  # Around a field, so that strokes can grow.
GLYPH_HEIGHT = 56
GLYPH_WIDTHS = (19, 23, 28, 34, 42)

# Confidence is calibrated on typefaces that training has not seen.
TRAINING_FACES = range(260)
UNSEEN_FACES = range(260, 340)


def font_path(name: str) -> Path:
    path = Path(os.environ.get("THIMBLE_FONTS", "/usr/share/fonts")) / name
    if not path.exists():
        raise SystemExit(f"{path} is missing: run `scripts/install-packages train`, or set THIMBLE_FONTS")
    return path


@cache
def load_font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_path(name), size, layout_engine=ImageFont.Layout.BASIC)


def render(name: str, size: int, text: str) -> Array:
    """The text's coverage from 0 to 255, cut to its ink."""
    font = load_font(name, size)
    left, top, right, bottom = font.getbbox(text)
    image = Image.new("L", (int(right - left) + 2, int(bottom - top) + 2))
    ImageDraw.Draw(image).text((1 - left, 1 - top), text, 255, font)
    return np.asarray(image.crop(image.getbbox()))


@cache
def glyph_field(name: str, character: str) -> Array:
    """Distance to the outline, positive inside. Every glyph fills the same height, as on a plate."""
    fine = 3
    ink = render(name, 256, character)
    height = CAPITAL_HEIGHT * fine
    ink = cv2.resize(ink, (max(fine, ink.shape[1] * height // ink.shape[0]), height))
    inside = np.pad(ink > 127, BORDER * fine).astype(np.uint8)
    field = cv2.distanceTransform(inside, cv2.DIST_L2, 5) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 5)
    small: Array = cv2.resize(field / fine, None, fx=1 / fine, fy=1 / fine, interpolation=cv2.INTER_AREA)
    return small


def font_glyph(name: str, character: str, width: int, weight: float) -> Array:
    field = glyph_field(name, character)
    relative_width = (field.shape[1] - 2 * BORDER) / (glyph_field(name, "H").shape[1] - 2 * BORDER)
    if relative_width > 0.8:  # Plates give most characters one width.
        relative_width **= 0.35
    across = width * relative_width / (field.shape[1] - 2 * BORDER)
    growth = min(max(weight / 2 / max(across, 0.7) - float(glyph_field(name, "L").max()) * 0.9, -1.5), 2.4)
    ink = np.clip((field + growth) * 200 + 128, 0, 255).astype(np.uint8)
    left, top, columns, rows = cv2.boundingRect(ink)
    size = (max(round(weight * 0.8), round(columns * across)), GLYPH_HEIGHT)
    return cv2.resize(ink[top : top + rows, left : left + columns], size, interpolation=cv2.INTER_AREA)


@cache
def glyph(face: int, width: int, character: str) -> Array:
    dice = Random(f"face {face}")
    weight = dice.uniform(0.15, 0.29) * width**0.6 * 25**0.4
    if dice.random() < 0.62:
        widening = dice.uniform(1, 1.18) if character in "MW" else dice.uniform(1, 1.08) if character in "AVXY" else 1
        return stroke_glyph(face, character, round(width * widening), GLYPH_HEIGHT, weight)
    return font_glyph(PLATE_FONTS[face % len(PLATE_FONTS)], character, width, weight)


@cache
def ideograph(number: int) -> Array:
    """A Chinese character, a Korean syllable or a kana."""
    code = (0x4E28 + number * 67, 0x5C00 + number * 41, 0xAC00 + number * 28, 0x304B + number % 70)[number % 4]
    return render(IDEOGRAPH_FONT, 48, chr(code))


def any_ideograph(dice: Random) -> Array:
    return ideograph(dice.randrange(280))


def stack(face: int, characters: str, width: int) -> Array:
    """Small characters, one above the other, in the room of one."""
    cell = np.zeros((GLYPH_HEIGHT, width), np.uint8)
    pitch = (GLYPH_HEIGHT + 4) // len(characters)
    for i, character in enumerate(characters):
        ink = glyph(face, GLYPH_WIDTHS[3], character)
        columns = max(2, min(width, ink.shape[1] * width // GLYPH_WIDTHS[3]))
        left = (width - columns) // 2
        small = cv2.resize(ink, (columns, pitch - 4), interpolation=cv2.INTER_AREA)
        cell[i * pitch : (i + 1) * pitch - 4, left : left + columns] = small
    return cell


def stamp(dice: Random, face: int, text: str, aspect: float) -> tuple[Array, list[tuple[float, float]]]:
    """A row of characters about `aspect` times as wide as high, and where its spaces are, as fractions of its width.

    In `text`, `*` stands for an ideograph, and characters in brackets are stacked.
    """
    places = re.findall(r"\(\w+\)|.", text)
    spacing, space = dice.uniform(1.1, 1.38), dice.choice((dice.uniform(0.4, 0.8), dice.uniform(0.7, 1.35)))
    wanted = aspect * GLYPH_HEIGHT / (len(places) + (space - 1) * text.count(" ")) / spacing
    width = min(GLYPH_WIDTHS, key=lambda each: abs(each - wanted))
    gap, is_monospaced = width * (spacing - 1), dice.random() < 0.7
    letter_height = round(GLYPH_HEIGHT * dice.uniform(0.72, 0.9)) if dice.random() < 0.06 else GLYPH_HEIGHT
    letter_face = face ^ 1 if dice.random() < 0.25 else face
    row = np.zeros((GLYPH_HEIGHT, len(places) * width * 3), np.uint8)
    spaces, x = [], 0
    for place in places:
        if place == " ":
            spaces.append((x, x + round(width * spacing * space)))
            x = spaces[-1][1]
            continue
        if place == "*":
            ink = cv2.resize(any_ideograph(dice), (width + 4, dice.choice((GLYPH_HEIGHT, 44))))
        elif len(place) > 1:
            ink = stack(face, place[1:-1], round(width * dice.uniform(0.65, 0.95)))
        else:
            ink = glyph(face if place in DIGITS else letter_face, width, place)
            if place in LETTERS and letter_height < GLYPH_HEIGHT:
                ink = cv2.resize(ink, (ink.shape[1], letter_height))
        spare = max(1, round(gap + (width - ink.shape[1]) * (0.85 if is_monospaced else 0.1 * (ink.shape[1] < width))))
        row[GLYPH_HEIGHT - ink.shape[0] :, x + spare // 2 : x + spare // 2 + ink.shape[1]] = ink
        x += ink.shape[1] + spare
    return row[:, :x], [(start / x, end / x) for start, end in spaces]


def invent_word(dice: Random) -> str:
    vowel_first = dice.randint(0, 1)
    sounds = ("bcddfghhkllmnnprrssstttvwy", "aaeeeiioou")
    return "".join(
        dice.choice(sounds[(i + vowel_first + (dice.random() < 0.15)) % 2]) for i in range(dice.randint(2, 9))
    )


@cache
def phrase(number: int) -> Array:
    """Lettering that is no registration: words, prices, times and telephone numbers."""
    dice = Random(f"phrase {number}")
    words = " ".join(invent_word(dice) for _ in range(dice.choice((1, 1, 1, 2, 2, 3, 5))))
    figures = dice.choice(("##", "###", "##:##", "$#.##", "(###) ###-####", "####", "##/##/####", "0### ### ###"))
    figures = "".join(dice.choice(DIGITS) if each == "#" else each for each in figures)
    texts = (words.upper(), words.title(), words, figures, f"{dice.randint(1, 200)} {words.title()}", f"www.{words}")
    return render(dice.choice(SIGN_FONTS), 40, dice.choices(texts, (10, 5, 2, 3, 1, 1))[0])


def any_phrase(dice: Random) -> Array:
    return phrase(dice.randrange(2500))


@cache
def place_name(number: int) -> Array:
    """What a plate or its frame says beside the registration: a state, a town, a slogan or a dealer."""
    dice = Random(f"name {number}")
    words = " ".join(invent_word(dice) for _ in range(dice.choice((1, 1, 1, 2, 2, 3))))
    if dice.random() < 0.15:
        words = f"{words[:2]} - {invent_word(dice)}{invent_word(dice)}"
    font = dice.choice(SIGN_FONTS if dice.random() < 0.75 else SCRIPT_FONTS)
    return render(font, 32, words.title() if font in SCRIPT_FONTS or dice.random() < 0.2 else words.upper())


def any_name(dice: Random) -> Array:
    return place_name(dice.randrange(1200))


@cache
def icon(number: int) -> Array:
    return render(ICON_FONT, 64, chr(0xF000 + number))


def any_icon(dice: Random) -> Array:
    return icon(dice.randrange(40) * 16 + dice.randrange(15))
