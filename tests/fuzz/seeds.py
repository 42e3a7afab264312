"""Makes the first inputs of each fuzz target.

usage: seeds.py BUILD FOLDER
"""

import io
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

TESTS = Path(__file__).resolve().parents[1]
NODE_TESTS = Path("/usr/share/libonnx-testdata/data/node")
ORIENTATION_TAG = 0x0112

VARIABLES = """
int counter = 1, zeros[1500], common;
__thread int local = 2;
const char *const names[] = {"a", "b"};
static int twice(int x) { static int calls; return 2 * x + ++calls; }
int (*handlers[])(int) = {twice};
extern int alias __attribute__((alias("counter")));
"""
LTRACE = """malloc(16) = 0x10
[pid 7] 08:50:16.145918 exe->calloc(3, 10) = 0x20 <0.000349>
7 1671958216.145918 libstdc++.so.6->realloc(0x10, 100 <unfinished ...>
8 free(0x20) = <void>
7 <... realloc resumed> ) = 0x30
exe->_Znwm(40, 1, 2, 3) = 0x40
operator delete(void*, unsigned long)(0x40, 40, 0) = 0
posix_memalign(0x7ffc, 64, 4096, 0) = 0
strdup("a) = b") = "a) = b"
--- SIGUSR1 (User defined signal 1) ---
+++ exited (status 0) +++
"""
LITERAL = """{0: 'person', 1: "driver's cab", 2: 'caf\\xe9 \\u4e2d'}"""
METADATA = f"names={LITERAL}\nstride=32\nimgsz=[64, 64]\ntask=detect\nend2end=False\nanchors={list(range(1, 19))}"
COCO_DATASET = {
    "images": [{"id": 1, "file_name": "a.png", "width": 4, "height": "3"}],
    "annotations": [{"image_id": 1, "category_id": "c", "bbox": [0, 0, 2, 1.5], "iscrowd": 0, "segmentation": [[1]]}],
    "categories": [{"id": "c", "name": "car"}],
}
HEADS = (
    "boxes: output0[0:4]\nobjectness: output0[4]\nscores: output0[5:]\ncoding: centres\nunits: fractions\n",
    "boxes: output0[0:4, :]\nscores: output0[4:-1, :]\ncoding: corners\nfit: stretch\nmean: [1, 2, 3]\n",
    "boxes: '*[0:4]'\nobjectness: '*[4]'\nscores: '*[5:]'\ncoding: darknet\n"
    "anchors: [[1,2, 3,4, 5,6], [7,8, 9,10, 11,12], [13,14, 15,16, 17,18]]\n",
    "boxes: '*[0:4]'\nscores: '*[4:6]'\nkey_points: '*[6:8]'\npoint_fields: 2\ncoding: yolox\n",
)
WATCH = """budget: 96M
threads: 2
precision: half
cameras:
  gate: &gate
    source: rtsp://camera/main
    read_source: http://camera/still.jpg
    user: admin
    password: {file: secret.txt}
    plates: {pattern: fr, confidence: 0.3, unread_after: 2}
    zones: {lane: {area: [[0.1, 0.3], [0.8, 0.3], [1, 1]], wait: 20}}
    lines: {stop: [[0, 0.6], [1, 0.6]]}
    masks: {road: [[0, 0], [1, 0], [1, 0.1]]}
    approach: down
    motion: {sensitivity: 0.5, heartbeat: 2}
  yard: {source: clip.mp4, detect: {model: yolo.onnx, classes: [person, 2], imgsz: 320}, decoder: h264, stride: 2}
allow_list: {file: allowed.csv, forgive: 1}
outputs:
  relay: {command: [echo, "{text}"], retries: 1}
  office: {webhook: "https://example.org/hook", headers: {Authorization: {file: secret.txt}}, timeout: 2}
  home: {mqtt: "mqtts://broker:8883", user: thimble, password: {file: secret.txt}, discovery: false}
rules:
  - {when: {allowed: true, zone: lane}, to: relay}
  - {when: {event: [waiting, camera_lost], camera: gate}, to: office}
record: {file: events.db, keep_days: 14, max_size: 500M}
page: {key: a-long-enough-key, port: 8971}
"""
ALLOWED = """plate,name,from,until,days,hours
TH 482 MB,"The ""old"" van",,,,
# Couriers
KX7351R,Deliveries,2027-01-01,31.12.2027 18:00,Mon-Fri,07:00-12:00
AB1,Night,31 Mar 2027,03/04/2028,"Sat,Sun",22:00-06:00
"""


def run(*command: object, folder: Path | None = None, check: bool = True) -> None:
    subprocess.run([str(word) for word in command], cwd=folder, check=check, capture_output=True)


def write_models(build: Path, models: Path, packed: Path) -> None:
    run(build / "tests/fuzz/write_detectors", models)
    with tempfile.TemporaryDirectory() as cases:
        runner = build / "tests/onnx/conformance/run_cases"
        run(sys.executable, "-B", TESTS / "onnx/conformance/against_onnxruntime.py", runner, cases)
        for model in [*Path(cases).glob("*/model.onnx"), *NODE_TESTS.glob("*/model.onnx")]:
            shutil.copy(model, models / model.parent.name)
    for model in models.iterdir():
        # Models with unsupported operators seed only the ONNX target.
        run(build / "thimble", "pack", model, "--no-winograd", "-o", packed / model.name, check=False)


def arrays() -> Iterator[bytes]:
    for kind, order, version in product(("<f4", ">f2", "u1", ">i8", "?"), "CF", (1, 2, 3)):
        file = io.BytesIO()
        array = np.arange(24).astype(kind).reshape(2, 3, 4)
        np.lib.format.write_array(file, np.asfortranarray(array) if order == "F" else array, (version, 0))
        yield file.getvalue()


def pictures() -> Iterator[bytes]:
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (11, 19, 3), np.uint8))
    kinds = [("JPEG", mode) for mode in ("RGB", "L", "CMYK")] + [("PNG", mode) for mode in ("RGBA", "P", "1")]
    for (form, mode), orientation, endian in product(kinds, (1, 3, 6, 7), "<>"):
        exif = Image.Exif()
        exif.endian = endian
        exif[ORIENTATION_TAG] = orientation
        file = io.BytesIO()
        noise.convert(mode).save(file, form, exif=exif, progressive=orientation == 3)
        yield file.getvalue()
    others: list[tuple[str, dict[str, Any]]] = [
        ("BMP", {}),
        *(("TIFF", {"compression": name}) for name in ("raw", "tiff_lzw", "packbits")),
        ("TIFF", {"big_tiff": True}),
        ("WEBP", {"exif": exif}),
        ("WEBP", {"lossless": True, "save_all": True, "append_images": [noise]}),
        ("AVIF", {"exif": exif}),
    ]
    for (form, options), mode in product(others, ("RGB", "RGBA", "P", "1")):
        file = io.BytesIO()
        noise.convert(mode).save(file, form, **options)
        yield file.getvalue()
    for mode, compression in product(("YCbCr", "CMYK"), ("raw", "jpeg")):
        file = io.BytesIO()
        noise.convert(mode).save(file, "TIFF", compression=compression)
        yield file.getvalue()


def streams() -> Iterator[bytes]:
    frame, photograph = io.BytesIO(), io.BytesIO()
    picture = Image.new("L", (8, 8))
    picture.save(frame, "JPEG")
    picture.save(photograph, "MPO", save_all=True, append_images=[picture])
    for before in (b"", b"--frame\r\n\r\n"):
        yield (before + frame.getvalue()) * 2 + photograph.getvalue()


def elf_files() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "source.c").write_text(VARIABLES)
        for target in ("x86_64", "i686", "powerpc", "s390x", "mips64el"):
            compiler = "clang-19", f"--target={target}-linux-gnu", "-fPIC", "-fcommon", "-g", "source.c"
            run(*compiler, "-c", "-fdata-sections", "-o", f"{target}.o", folder=folder)
            for packing in ("none", "relr", "android"):
                linking = f"-Wl,--build-id,-z,max-page-size=4096,--pack-dyn-relocs={packing}"
                output = f"{target}-{packing}.so"
                run(*compiler, "-shared", "-nostdlib", "-fuse-ld=lld", linking, "-o", output, folder=folder)
        (folder / "i686.o").rename(folder / "a name of more than sixteen letters.o")
        for form in ("--format=gnu", "--format=bsd", "--thin"):
            run("llvm-ar-19", form, "rc", f"{form[-3:]}.a", "x86_64.o", *folder.glob("a name*"), folder=folder)
        yield from (path.read_bytes() for path in sorted(folder.iterdir()))
    yield Path("/etc/ld.so.cache").read_bytes()[:4096]


def server_requests() -> Iterator[bytes]:
    fields = (
        ('name="api_key"', "key"),
        ("name=min_confidence", "0,45"),
        ('name="image"; filename="a\\";b"', "\r\n--edg"),
    )
    form = "".join(f"--edge\r\nContent-Disposition: form-data; {name}\r\n\r\n{value}\r\n" for name, value in fields)
    for piece, kind in product("\0\6", ('multipart/form-data; a=b; boundary="edge"', "image/jpeg")):
        yield f"{piece}{kind}\nBearer key\n{form}--edge--\r\n".encode()
    for shape, kind in product(([1, 3, 2, 2], [1, 2, 2, 3], [4, 3, 1]), ("uint8", "float32")):
        header = json.dumps({"shape": shape, "dtype": kind, "model_type": "yolox"})
        yield f"z{header}\n".encode() + np.arange(12).astype(kind).tobytes()
    yield from (b'z{"model_%s": true, "model_name": "\\u00e9.onnx"}\n' % step for step in (b"request", b"data"))


def in_each_encoding(text: str, prefix: bytes = b"") -> list[bytes]:
    return [prefix + text.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")]


def main(build: Path, folder: Path) -> None:
    seeds = {
        "onnx": [],
        "packed": [path.read_bytes() for path in (TESTS / "model/data").iterdir()],
        "metadata": [bytes([family]) + METADATA.encode() for family in range(7)],
        "npy": list(arrays()),
        "picture": list(pictures()),
        "pipe": list(streams()),
        "labels": [
            *in_each_encoding("person\r\nbicycle\n\n", b"t"),
            *in_each_encoding(LITERAL, b"t"),
            *in_each_encoding('["a", "b\\n"]', b"t"),
            *in_each_encoding("path: x\nnames:\n  0: person\n  1: 'a: b'\nnc: 2\n", b"y"),
            *in_each_encoding("all: &all [a, b]\nnames: *all\n", b"y"),
        ],
        "dataset": [
            b"j" + json.dumps(COCO_DATASET).encode(),
            *in_each_encoding("path: x\nval: [a, b]\nkpt_shape: [1, 3]\nnames: [a]\n", b"y"),
            b"t0 0.5 0.5 0.8 0.8\r\n2 0 0 1 0 1e-1 1\n",
            b"k1 0.5 0.5 0.8 0.8 0.1 0.1 2\n",
        ],
        "head": [bytes([family]) + text.encode() for family in range(7) for text in HEADS],
        "watch": [WATCH.encode(), b"cameras: {gate: {source: a.mp4, plates: {}}}"],
        "allowed": [
            *in_each_encoding(ALLOWED, b"\0"),
            b"\1" + ALLOWED.replace(",", ";").encode(),
            b"\2TH482M8\tA name\r\n",
        ],
        "elf": list(elf_files()),
        "ltrace": in_each_encoding(LTRACE),
        "request": list(server_requests()),
        "heap": [path.read_bytes() for path in (TESTS / "heap/records").iterdir()],
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(inputs):
            (folder / target / f"seed-{index}").write_bytes(content)
    write_models(build, folder / "onnx", folder / "packed")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
