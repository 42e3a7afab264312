"""TIFF."""

import struct
import unittest
from itertools import product

import numpy as np
from picture_case import MIB, PictureCase, noise, save_turned, scene
from PIL import Image


def with_tag(tiff: bytes, tag: int, value: int) -> bytes:
    """Changes the one value of a tag in a little-endian file."""
    (directory,) = struct.unpack_from("<I", tiff, 4)
    (entries,) = struct.unpack_from("<H", tiff, directory)
    places = range(directory + 2, directory + 2 + 12 * entries, 12)
    at = next(at for at in places if struct.unpack_from("<H", tiff, at) == (tag,))
    return tiff[: at + 2] + struct.pack("<HII", 4, 1, value) + tiff[at + 12 :]


class TiffTest(PictureCase):
    def test_every_kind_of_pixel(self) -> None:
        for mode, compression in product(("RGB", "RGBA", "L", "LA", "P", "1", "CMYK"), ("raw", "tiff_lzw")):
            with self.subTest(mode=mode, compression=compression):
                picture = noise().convert(mode)
                if mode.endswith("A"):
                    picture.putalpha(7)
                self.assert_reads(self.save(picture, "a.tif", compression=compression), picture)

    def test_wide_samples_lose_their_low_bits(self) -> None:
        grey = noise().convert("L")
        self.assert_reads(self.save(Image.fromarray(np.asarray(grey).astype(np.uint16) * 256 + 99), "a.tif"), grey)
        self.assert_reads(self.make("tiffcp -B -c zip:2 a.tif big-endian.tif"), grey)

    def test_samples_that_share_bytes(self) -> None:
        plain = self.save(Image.frombytes("L", (3, 1), b"\x12\xf4\x56"), "a.tif").read_bytes()
        for bits, levels in {2: [0, 85, 0, 170, 255, 255], 4: [17, 34, 255, 68, 85, 102], 12: [0x12, 0x45]}.items():
            content = with_tag(with_tag(plain, 258, bits), 256, len(levels))
            grey = np.array([levels]).repeat(3).reshape(1, -1, 3)
            self.assert_reads(self.write("b.tif", content), grey)
            self.assert_reads(self.write("white-is-zero.tif", with_tag(content, 262, 0)), 255 - grey)

    def test_every_storage(self) -> None:
        self.save(noise(), "a.tif")
        shapes = (
            "-r 1",
            "-r 5",
            "-r 1000",
            "-t -w 16 -l 32",
            "-p separate -r 7",
            "-p separate -t -w 32 -l 16",
            "-8 -B",
        )
        for shape, codec in product(shapes, ("none", "lzw:2", "zip", "packbits", "zstd", "lzma", "lerc")):
            with self.subTest(shape=shape, codec=codec):
                self.assert_reads(self.make(f"tiffcp {shape} -c {codec} a.tif b.tif"), noise())

    def test_fax(self) -> None:
        picture = scene().convert("1")
        for compression in ("group3", "group4", "tiff_ccitt"):
            self.assert_reads(self.save(picture, "a.tif", compression=compression), picture)
        self.assert_reads(self.make("tiffcp -f lsb2msb -c g4 a.tif b.tif"), picture)

    def test_jpeg_inside(self) -> None:
        self.assert_reads(self.save(scene(), "pillow.tif", compression="jpeg", quality=95), scene(), mean_error=2)
        self.save(scene(), "a.tif")
        for options in ("-c jpeg:95 -r 16", "-c jpeg:95 -r 112", "-c jpeg:95 -t -w 64 -l 48", "-c jpeg:r:95 -t"):
            with self.subTest(options):
                self.assert_reads(self.make(f"tiffcp {options} a.tif b.tif"), scene(), mean_error=3)

    def test_what_ffmpeg_writes(self) -> None:
        self.save(scene(151, 101), "a.png")
        layouts = {"rgb48le": 1, "rgba64le": 1, "yuv444p": 2, "yuv422p": 4, "yuv420p": 5, "yuv410p": 11}
        for (layout, error), codec in product(layouts.items(), ("raw", "deflate")):
            with self.subTest(layout=layout, codec=codec):
                path = self.make(f"ffmpeg -v error -y -i a.png -pix_fmt {layout} -compression_algo {codec} b.tif")
                self.assert_reads(path, scene(151, 101), mean_error=error)

    def test_every_orientation(self) -> None:
        for orientation in range(1, 9):
            with self.subTest(orientation):
                self.assert_reads(save_turned(noise(), self.folder / "a.tif", orientation), noise())
                self.assert_reads(self.make("tiffcp -t -w 16 -l 16 a.tif tiled.tif"), noise())
                path = save_turned(scene().convert("YCbCr"), self.folder / "converted.tif", orientation)
                self.assert_reads(path, scene(), mean_error=2)

    def test_only_the_first_page_is_read(self) -> None:
        self.assert_reads(self.save(noise(), "a.tif", save_all=True, append_images=[noise(2000, 2000)]), noise())
        self.assertLess(self.stated_bytes, 8 * MIB)

    def test_a_large_one_is_never_held_whole(self) -> None:
        picture = scene(3000, 2000)
        self.assert_reads(self.save(picture, "a.tif"), picture)
        self.assertLess(self.stated_bytes, 8 * MIB)
        for options, error, most in (("-c lzw", 0, 8), ("-t", 0, 11), ("-c jpeg:95 -r 2000", 2, 10)):
            with self.subTest(options):
                self.assert_reads(self.make(f"tiffcp {options} a.tif b.tif"), picture, mean_error=error)
                self.assertLess(self.stated_bytes, most * MIB)

    def test_the_cause_of_a_refusal_is_named(self) -> None:
        plain = self.save(noise(), "a.tif").read_bytes()
        packed = self.save(noise(), "b.tif", compression="tiff_adobe_deflate").read_bytes()
        jpeg = self.save(noise(), "c.tif", compression="jpeg").read_bytes()
        for content, cause in [
            (plain[:-100], "damaged or unsupported in row"),
            (packed[:1000], "damaged or cut short"),
            (packed[:8] + bytes(100) + packed[108:], "damaged or unsupported in row 0"),
            (with_tag(jpeg, 279, 700), "damaged or unsupported in row"),
            (with_tag(plain, 256, 2_000_000), "2000000 x 37 pixels; the limit"),
            (with_tag(plain, 259, 34712), "cannot decode compression 34712"),
            (with_tag(plain, 262, 32803), "raw picture"),
            (self.save(noise().convert("F"), "d.tif").read_bytes(), "floating-point"),
        ]:
            with self.subTest(cause):
                self.assert_refused(self.write("bad.tif", content), cause)


if __name__ == "__main__":
    unittest.main()
