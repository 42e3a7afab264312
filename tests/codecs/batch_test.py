"""The commands on pictures of every format."""

import unittest

import numpy as np
from budgets import OVER_BUDGET, Runner
from colorimeter import CELLS, colours
from heic_writer import turn, write_heic
from picture_case import PictureCase, noise, save_turned, scene
from PIL import Image


class BatchTest(PictureCase):
    def setUp(self) -> None:
        super().setUp()
        self.runner = Runner(self.folder)
        (self.folder / "in").mkdir()
        self.chart = noise(CELLS, CELLS).resize((256, 192), Image.Resampling.NEAREST)

    def test_a_folder_gives_the_same_objects_in_every_format_and_counts_the_rest(self) -> None:
        self.save(self.chart, "in/plain.tif")
        self.save(self.chart, "in/jpeg.tif", compression="jpeg")
        self.save(self.chart, "in/big.tif", big_tiff=True)
        save_turned(self.chart, self.folder / "in/turned.tif", 6)
        self.make("tiffcp -t -w 64 -l 64 in/plain.tif in/tiled.tif")
        self.save(self.chart, "in/animated.webp", save_all=True, append_images=[self.chart.rotate(90)], quality=95)
        self.save(self.chart, "in/no-extension", format="BMP")
        self.save(self.chart, "in/web.avif", speed=10)
        write_heic(self.chart.transpose(Image.Transpose.ROTATE_90), self.folder / "in/PHONE.HEIC", 64, [turn(3)])
        for name in ("notes.txt", "raw.cr2", ".hidden"):
            self.write(f"in/{name}", b"II*\0")
        (self.folder / "in/below").mkdir()

        run = self.runner.run(None, "--save", "out", "in")
        self.assertEqual((run.status, len(run.lines)), (0, 9), run.log)
        for line in run.lines:
            self.assertEqual((line["width"], line["height"]), self.chart.size)
            self.assertLess(np.abs(colours(line) - np.asarray(noise(CELLS, CELLS))).max(), 4, line["source"])
        self.assertEqual(run.log, "skipped 2 files that are no pictures or videos, such as in/notes.txt\n")
        saved = {path.name: Image.open(path).size for path in (self.folder / "out").iterdir()}
        self.assertEqual(set(saved.values()), {self.chart.size})
        self.assertEqual({name for name in saved if name.endswith(".jpg")}, {"PHONE.jpg", "web.jpg"})

    def test_a_budget_covers_the_helper_and_refuses_a_costly_picture_alone(self) -> None:
        self.save(scene(2000, 1500), "in/1.tif")
        self.save(scene(2000, 1500), "in/2.webp", method=0)
        write_heic(scene(2000, 600), self.folder / "in/3.heic", 512)
        self.save(scene(2000, 1500), "in/4.bmp")
        tight = self.runner.run(7, "in")
        self.assertEqual(tight.status, OVER_BUDGET)
        self.assertEqual([line["source"] for line in tight.frames], ["in/4.bmp"])
        self.assertIn("helper program", tight.log)
        self.assertLessEqual(tight.peak, 7)

        budget = tight.named[0]
        run = self.runner.run(budget, "in")
        self.assertEqual((run.status, len(run.frames)), (0, 4), run.log)
        # `time` gives the larger of the two processes, and the budget is for their sum.
        self.decode(self.folder / "in/3.heic")
        self.assertLessEqual(self.runner.run(budget, "in/4.bmp").peak + self.helper_bytes / (1 << 20), budget)


if __name__ == "__main__":
    unittest.main()
