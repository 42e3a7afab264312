"""Counts the people who cross the middle of a video: python count_crossings.py VIDEO [MODEL]"""

import sys

import thimble

sides: dict[int, bool] = {}
crossings = [0, 0]
for found in thimble.Detector(*sys.argv[2:3], classes=0).track(sys.argv[1]):
    for person, x in zip(found, found.xywh[:, 0], strict=True):
        if person.track and sides.setdefault(person.track, right := bool(x > found.width / 2)) != right:
            sides[person.track], crossings[right] = right, crossings[right] + 1
print(f"{crossings[1]} to the right, {crossings[0]} to the left")
