"""WebP."""

import unittest

import numpy as np
from picture_case import MIB, PictureCase, noise, save_turned, scene
from PIL import Image


class WebpTest(PictureCase):
    def test_the_pixels_are_pillows(self) -> None:
        clear = noise().convert("RGBA")
        clear.putalpha(noise().convert("L"))
        for picture in (noise(), noise(1, 1), clear):
            for lossless in (False, True):
                path = self.save(picture, "a.webp", lossless=lossless)
                self.assert_reads(path, Image.open(path))

    def test_a_large_one_comes_in_bands_without_seams(self) -> None:
        picture = noise(700, 500).resize((2801, 1999), Image.Resampling.BICUBIC)
        path = self.save(picture, "a.webp", method=0, quality=50)
        self.assert_reads(path, Image.open(path))
        self.assertLess(self.stated_bytes, 10 * MIB)
        picture = picture.crop((0, 0, 1501, 999))
        self.assert_reads(self.save(picture, "b.webp", lossless=True, method=1, quality=0), picture)

    def test_every_orientation(self) -> None:
        for orientation in range(1, 9):
            self.assert_reads(save_turned(noise(), self.folder / "a.webp", orientation, lossless=True), noise())

    def test_an_animation_gives_its_first_frame_in_its_place(self) -> None:
        first = Image.new("RGBA", (100, 80))
        first.paste(noise(), (20, 10))
        path = self.save(first, "a.webp", save_all=True, append_images=[scene(100, 80)], lossless=True)
        self.assert_reads(path, np.asarray(first)[:, :, :3])

    def test_the_cause_of_a_refusal_is_named(self) -> None:
        whole = self.save(noise(), "a.webp", lossless=True).read_bytes()
        self.assert_refused(self.write("cut.webp", whole[:-100]), "WebP data ends at byte")
        self.assert_refused(self.write("head.webp", whole[:14]), "hold no picture")
        self.assert_refused(self.write("bad.webp", whole[:25] + b"\xff" * (len(whole) - 25)), "WebP is damaged")


if __name__ == "__main__":
    unittest.main()
