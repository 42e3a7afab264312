"""BMP."""

import struct
import unittest

import numpy as np
from picture_case import PictureCase, noise, scene

PALETTE = np.asarray(noise(256, 1))[0]


def bmp(width: int, height: int, bits: int, compression: int, table: bytes, pixels: bytes) -> bytes:
    header = struct.pack("<IiiHHI20x", 40, width, height, 1, bits, compression) + table
    return b"BM" + struct.pack("<8xI", 14 + len(header)) + header + pixels


def palette(colours: int) -> bytes:
    return np.pad(PALETTE[:colours, ::-1], ((0, 0), (0, 1))).tobytes()


class BmpTest(PictureCase):
    def test_what_pillow_writes(self) -> None:
        for mode in ("RGB", "RGBA", "L", "P", "1"):
            with self.subTest(mode):
                picture = noise().convert(mode)
                self.assert_reads(self.save(picture, "a.bmp"), picture)

    def test_what_ffmpeg_writes(self) -> None:
        self.save(scene(), "a.png")
        for layout, error in {"bgra": 0, "rgb565le": 5, "rgb555le": 5, "rgb444le": 9}.items():
            with self.subTest(layout):
                path = self.make(f"ffmpeg -v error -i a.png -pix_fmt {layout} {layout}.bmp")
                self.assert_reads(path, scene(), mean_error=error)

    def test_rows_from_the_top_and_the_oldest_header(self) -> None:
        indices = PALETTE[[[1, 2, 3], [4, 5, 6]]]
        self.assert_reads(self.write("a.bmp", bmp(3, -2, 4, 0, palette(16), b"\x12\x30\0\0\x45\x60\0\0")), indices)
        header = struct.pack("<IHHHH", 12, 3, 2, 1, 8) + PALETTE[:, ::-1].tobytes()
        os2 = b"BM" + struct.pack("<8xI", 14 + len(header)) + header + b"\4\5\6\0\1\2\3\0"
        self.assert_reads(self.write("b.bmp", os2), indices)

    def test_run_lengths(self) -> None:
        # A run, three as they are, the row's end; a move of 1 right and 1 on, a run, and the end before the top row.
        expected = PALETTE[[[0] * 5, [0, 9, 9, 0, 0], [0] * 5, [7, 7, 1, 2, 3]]]
        runs8 = b"\2\7" + b"\0\3\1\2\3\0" + b"\0\0" + b"\0\2\1\1" + b"\2\x09" + b"\0\1"
        runs4 = b"\2\x77" + b"\0\3\x12\x30" + b"\0\0" + b"\0\2\1\1" + b"\2\x99" + b"\0\1"
        self.assert_reads(self.write("8.bmp", bmp(5, 4, 8, 1, palette(256), runs8)), expected)
        self.assert_reads(self.write("4.bmp", bmp(5, 4, 4, 2, palette(16), runs4)), expected)
        self.assert_refused(self.write("cut.bmp", bmp(5, 4, 8, 1, palette(256), runs8[:-4])), "data ends at byte")

    def test_a_large_one_takes_two_rows(self) -> None:
        self.assert_reads(self.save(noise(4000, 500), "a.bmp"), noise(4000, 500))
        self.assertLess(self.stated_bytes, 64 << 10)

    def test_the_cause_of_a_refusal_is_named(self) -> None:
        whole = self.save(noise(), "a.bmp").read_bytes()
        self.assert_refused(self.write("cut.bmp", whole[:-10]), "BMP data ends at byte")
        self.assert_refused(self.write("head.bmp", whole[:30]), "in the header")
        self.assert_refused(
            self.write("huge.bmp", bmp(30000, 30000, 24, 0, b"", b"")), "30000 x 30000 pixels; the limit"
        )
        self.assert_refused(self.write("jpeg.bmp", bmp(8, 8, 0, 4, b"", b"")), "compression 4 is not supported")
        self.assert_refused(self.write("text.bmp", b"BMW and other cars that were seen\n"), "but text")


if __name__ == "__main__":
    unittest.main()
