"""Compares each frame of the corpus video with its reference. OpenCV's conversion to RGB rounds more coarsely."""

import json
import sys
from typing import Any

from product import CORPUS, Tally, detect

CONFIDENCE = 0.25
LEAST_OVERLAP = 0.85
MOST_SCORE_DIFFERENCE = 0.06


def overlap(a: list[float], b: list[float]) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def difference(box: Any, others: list[Any]) -> float:
    """From its partner's score; a box without one is as far off as it is from the threshold."""
    partners = [it for it in others if it["class"] == box["class"] and overlap(it["box"], box["box"]) >= LEAST_OVERLAP]
    return float(min((abs(it["score"] - box["score"]) for it in partners), default=box["score"] - CONFIDENCE))


def main() -> int:
    reference = json.loads((CORPUS / "references" / "yolov5n-video-people.json").read_text())
    lines = detect(CORPUS / reference["model"], CORPUS / reference["video"])
    tally = Tally()
    tally.check([str(line["frame"]) for line in lines] == list(reference["frames"]), "frames", str(len(lines)))
    differences = []
    for line in lines:
        ours, theirs = line["detections"], reference["frames"][str(line["frame"])]
        differences += [difference(box, theirs) for box in ours] + [difference(box, ours) for box in theirs]
    finding = f"{len(differences)} boxes both ways; mean {sum(differences) / len(differences):.4f}"
    tally.check(max(differences) <= MOST_SCORE_DIFFERENCE, "scores", f"{finding}, most {max(differences):.4f}")
    return tally.close()


if __name__ == "__main__":
    sys.exit(main())
