"""Writes HEIC as phones do: a grid of hidden tiles, each coded on its own, here by FFmpeg's x265."""

import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from PIL import Image


def box(kind: str, *parts: bytes) -> bytes:
    return struct.pack(">I", 8 + sum(map(len, parts))) + kind.encode() + b"".join(parts)


def full_box(kind: str, *parts: bytes, version: int = 0, flags: int = 0) -> bytes:
    return box(kind, struct.pack(">I", version << 24 | flags), *parts)


def extent(width: int, height: int) -> bytes:
    return full_box("ispe", struct.pack(">II", width, height))


def turn(quarters_anticlockwise: int) -> bytes:
    return box("irot", bytes([quarters_anticlockwise]))


def crop(width: int, height: int, right: int, down: int) -> bytes:
    """The last two are how far its centre is from the picture's."""
    return box("clap", struct.pack(">8i", width, 1, height, 1, right, 1, down, 1))


def encode_tiles(tiles: list[Image.Image], scratch: Path, layout: str) -> tuple[bytes, list[bytes]]:
    """The codec's configuration box, and each tile's data."""
    side = tiles[0].width
    command = f"""ffmpeg -v error -y -f rawvideo -pix_fmt rgb24 -s {side}x{side} -i - -vf scale=out_range=pc
        -pix_fmt {layout} -color_range pc -colorspace smpte170m -c:v libx265 -preset ultrafast
        -x265-params log-level=0:keyint=1:qp=12:info=0:pools=none -tag:v hvc1 -f mp4"""
    subprocess.run([*command.split(), scratch], input=b"".join(tile.tobytes() for tile in tiles), check=True)
    mp4 = scratch.read_bytes()
    at = mp4.rindex(b"hvcC") - 4
    configuration = mp4[at : at + int.from_bytes(mp4[at : at + 4], "big")]
    table = mp4.rindex(b"stsz") + 8
    common, count = struct.unpack_from(">II", mp4, table)
    at = mp4.index(b"mdat") + 4
    data = []
    for size in [common] * count if common else struct.unpack_from(f">{count}I", mp4, table + 8):
        data.append(mp4[at : at + size])
        at += size
    return configuration, data


def write_heic(
    picture: Image.Image, path: Path, side: int, transformations: Sequence[bytes] = (), layout: str = "yuv420p"
) -> Path:
    xs, ys = range(0, picture.width, side), range(0, picture.height, side)
    tiles = [picture.crop((x, y, x + side, y + side)) for y in ys for x in xs]
    configuration, data = encode_tiles(tiles, path, layout)
    data.insert(0, struct.pack(">2xBBHH", len(ys) - 1, len(xs) - 1, *picture.size))
    items = range(1, len(data) + 1)  # The grid, and then its tiles.
    properties = [configuration, extent(side, side), extent(*picture.size), *transformations]
    places = [bytes(range(3, len(properties) + 1))] + [b"\x81\x02"] * len(tiles)

    def header(start: int) -> bytes:
        locations = [
            struct.pack(">HxxHII", i, 1, start + sum(map(len, data[: i - 1])), len(data[i - 1])) for i in items
        ]
        entries = [
            full_box("infe", struct.pack(">Hxx", i), b"hvc1\0" if i > 1 else b"grid\0", version=2, flags=i > 1)
            for i in items
        ]
        uses = [struct.pack(">HB", i, len(places[i - 1])) + places[i - 1] for i in items]
        return box("ftyp", b"heic\0\0\0\0mif1heic") + full_box(
            "meta",
            full_box("hdlr", bytes(4), b"pict", bytes(13)),
            full_box("pitm", struct.pack(">H", 1)),
            full_box("iloc", struct.pack(">BxH", 0x44, len(data)), *locations),
            full_box("iinf", struct.pack(">H", len(data)), *entries),
            full_box("iref", box("dimg", struct.pack(f">{len(data) + 1}H", 1, len(tiles), *items[1:]))),
            box("iprp", box("ipco", *properties), full_box("ipma", struct.pack(">I", len(data)), *uses)),
        )

    path.write_bytes(header(len(header(0)) + 8) + box("mdat", *data))
    return path
