"""Glyphs as distance fields, so that any font can be stretched and given any stroke weight."""

import os
from functools import cache
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from training.paint import Array

DIGITS = "0123456789"
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

# Road-sign, engineering and condensed faces, which are what plates are stamped in.
PLATE_FONTS = (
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
SIGN_FONTS = (
    *PLATE_FONTS[::2],
    "opentype/dancingscript/DancingScript-Bold.otf",
    "opentype/lobster/lobster.otf",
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

CAPITAL_HEIGHT = 64  # Of a glyph's field, in pixels.
BORDER = 4  # Around a field, so that strokes can grow.
FAR = -8.0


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


def stamp(dice: Random, text: str) -> tuple[Array, list[float]]:
    """A registration's coverage, and the centres of its spaces as fractions of its width."""
    font = dice.choice(PLATE_FONTS)
    mixes_fonts = dice.random() < 0.3
    pitch = dice.uniform(32, 44)
    is_monospaced = dice.random() < 0.6
    gap = dice.uniform(-3, 5)
    half_stroke = dice.uniform(3.0, 6.0)
    cells, spaces, x = [], [], 0
    for character in text:
        if character == " ":
            cell: Array = np.full((CAPITAL_HEIGHT + 2 * BORDER, dice.randint(18, 54)), FAR, np.float32)
            spaces.append(x + cell.shape[1] / 2)
        else:
            face = dice.choice(PLATE_FONTS) if mixes_fonts else font
            field = glyph_field(face, character)
            relative_width = field.shape[1] / glyph_field(face, "H").shape[1]
            if is_monospaced and relative_width > 0.8:
                relative_width = relative_width**0.3
            width = round((pitch + 2 * BORDER) * relative_width * dice.uniform(0.93, 1.07))
            growth = min(max(half_stroke - float(glyph_field(face, "L").max()) * 0.9, -1.5), 2.2)
            cell = cv2.resize(field, (width, field.shape[0])) + growth
            spare = max(0, round(gap + (pitch + 2 * BORDER - width) * 0.8 * is_monospaced))
            cell = cv2.copyMakeBorder(cell, 0, 0, spare // 2, spare - spare // 2, cv2.BORDER_CONSTANT, value=FAR)
        cells.append(cell)
        x += cell.shape[1]
    coverage = np.clip(np.hstack(cells) * 200 + 128, 0, 255).astype(np.uint8)
    return coverage, [centre / x for centre in spaces]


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
    return phrase(dice.randrange(4000))


@cache
def icon(number: int) -> Array:
    return render(ICON_FONT, 64, chr(0xF000 + number))


def any_icon(dice: Random) -> Array:
    return icon(dice.randrange(40) * 16 + dice.randrange(15))
