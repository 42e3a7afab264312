"""HEIC and AVIF."""

import unittest

from heic_writer import crop, extent, turn, write_heic
from picture_case import MIB, PictureCase, noise, save_turned, scene
from PIL import Image

QUICK = {"quality": 90, "speed": 10, "max_threads": 1}


class HeifTest(PictureCase):
    def test_avif_of_every_kind(self) -> None:
        clear = scene().convert("RGBA")
        clear.putalpha(40)
        for picture in (scene(), scene(151, 101), scene().convert("L"), clear):
            for subsampling in ("4:2:0", "4:4:4"):
                with self.subTest(mode=picture.mode, size=picture.size, subsampling=subsampling):
                    path = self.save(picture, "a.avif", subsampling=subsampling, **QUICK)
                    self.assert_reads(path, picture, mean_error=3)

    def test_an_animation_gives_its_first_frame(self) -> None:
        path = self.save(scene(), "a.avif", save_all=True, append_images=[noise(150, 100)], **QUICK)
        self.assert_reads(path, scene(), mean_error=3)

    def test_every_orientation(self) -> None:
        for orientation in range(1, 9):
            with self.subTest(orientation):
                path = save_turned(scene(), self.folder / "a.avif", orientation, **QUICK)
                self.assert_reads(path, scene(), mean_error=3)

    def test_a_grid_of_tiles_at_each_depth(self) -> None:
        for layout in ("yuv420p", "yuv422p10le"):
            with self.subTest(layout):
                self.assert_reads(write_heic(scene(), self.folder / "a.heic", 64, (), layout), scene(), mean_error=3)

    def test_a_crop_counts_before_or_after_a_turn(self) -> None:
        expected = scene().crop((50, 10, 130, 70)).transpose(Image.Transpose.ROTATE_90)
        for steps in ([crop(80, 60, 15, -10), turn(1)], [turn(1), crop(60, 80, -10, -15)]):
            self.assert_reads(write_heic(scene(), self.folder / "a.heic", 64, steps), expected, mean_error=3)

    def test_a_phones_picture_takes_one_row_of_tiles(self) -> None:
        picture = scene(4032, 1200)
        self.assert_reads(write_heic(picture, self.folder / "a.heic", 512), picture, mean_error=3)
        self.assertLess(self.stated_bytes, 23 * MIB)

    def test_a_large_picture_in_one_piece_keeps_to_its_forecast(self) -> None:
        picture = scene(1920, 1920)
        for path in (self.save(picture, "a.avif", **QUICK), write_heic(picture, self.folder / "a.heic", 1920)):
            self.assert_reads(path, picture, mean_error=3)
            self.assertLess(self.stated_bytes, 2 * self.helper_bytes)

    def test_a_picture_that_is_larger_than_its_header_says_is_stopped(self) -> None:
        whole = self.save(scene(2400, 2400), "a.avif", **QUICK).read_bytes()
        small = self.write("small.avif", whole.replace(extent(2400, 2400), extent(64, 64)))
        # The kernel's limit stops it, unless libheif is new enough to notice first.
        self.assert_refused(small, r"more memory|damaged \(.*2400x2400 exceeds the maximum image size.*\)")

    def test_the_cause_of_a_refusal_is_named(self) -> None:
        whole = self.save(scene(), "a.avif", **QUICK).read_bytes()
        for content, cause in [
            (whole[:100], "damaged or cut short"),
            (whole[:-100], "HEIF file is damaged"),
            (whole.replace(extent(150, 100), extent(30000, 30000)), "30000 x 30000 pixels; the limit"),
            (whole.replace(extent(150, 100), extent(160, 100)), "HEIF file is damaged"),
            (whole.replace(b"meta", b"free"), "no still picture"),
        ]:
            with self.subTest(cause):
                self.assert_refused(self.write("bad.avif", content), cause)


if __name__ == "__main__":
    unittest.main()
