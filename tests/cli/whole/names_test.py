"""Names with quotes, markup, control characters or invalid UTF-8 stay text in JSON, HTML, CSV and the terminal."""

import csv
import io
import json
import os
import shutil
import subprocess
import unicodedata
import unittest
from html.parser import HTMLParser
from typing import Any

from command_case import PLATE_PICTURE, CommandCase, lines_of, model_of
from onnx import helper

NAME = b"=1+1,\"a\" 'b' \\ <marquee>&amp;$(c) \x1b[2J\x07\r\nforged \xc2\x9b \xff\xfe caf\xc3\xa9"
AS_TEXT = NAME.decode(errors="replace")


def strings_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.tags.add(tag)

    def handle_data(self, data: str) -> None:
        self.text += data


class NamesTest(CommandCase):
    def named(self, source: Any) -> str:
        """A copy of the file, with the name and its own ending."""
        name = os.fsdecode(NAME) + (self.folder / source).suffix
        shutil.copy(self.folder / source, self.folder / name)
        return str(name)

    def assert_on_terminal(self, output: bytes) -> None:
        text = output.decode()
        self.assertIn("<marquee>", text)
        self.assertNotIn("\nforged", text)
        self.assertEqual({character for character in text if unicodedata.category(character) == "Cc"}, {"\n"})

    def assert_in_json(self, output: bytes) -> None:
        self.assertTrue(any(AS_TEXT in text for text in strings_in(json.loads(output.decode()))), output[:500])
        self.assertNotIn(b"\x1b", output)

    def assert_in_html(self, name: str) -> None:
        page = Page((self.folder / name).read_text())
        self.assertIn("<marquee>&amp;", page.text)
        self.assertNotIn("marquee", page.tags)

    def test_pictures(self) -> None:
        for command, source in ((self.detect, "a.png"), (self.classify, "a.png"), (["plates"], PLATE_PICTURE)):
            with self.subTest(command[0]):
                name = self.named(source)
                self.assert_on_terminal(self.thimble(*command, "--format", "table", name).stdout)
                self.assert_in_json(self.thimble(*command, name).stdout)
                missing = self.thimble(*command, name + ".jpg", status=1)
                self.assert_in_json(missing.stdout)
                self.assert_on_terminal(missing.stderr)
        name = self.named("a.png")
        self.assert_in_json(self.thimble(*self.detect, "--format", "coco", name).stdout)
        self.assert_on_terminal(self.thimble(*self.detect, "--format", "yolo", name, "a.png").stdout)
        self.thimble(*self.detect, "--save", "out", name)
        self.assertEqual(list(self.contents("out")), [name])

    def test_class_names(self) -> None:
        (self.folder / "names.json").write_text(json.dumps([AS_TEXT, "g", "b"]))
        for command in (self.detect, self.classify):
            words = *command, "--labels", "names.json", "a.png"
            self.assert_on_terminal(self.thimble(*words, "--format", "table").stdout)
            self.assert_in_json(self.thimble(*words).stdout)

    def test_names_in_a_model(self) -> None:
        placeholder = "?" * len(NAME)
        nodes = [helper.make_node("Relu", ["x"], [placeholder], placeholder)]
        nodes.append(helper.make_node("Softmax", [placeholder], ["y"], axis=2))
        (self.folder / "m.onnx").write_bytes(
            model_of(nodes, [1, 16, 8, 8]).SerializeToString().replace(placeholder.encode(), NAME)
        )
        name = self.named("m.onnx")
        for words in (["plan", name], ["bench", name, "--runs", "1", "--profile"]):
            self.assert_on_terminal(self.thimble(*words).stdout)
            self.assert_in_json(self.thimble(*words, "--json").stdout)
        self.assert_on_terminal(self.thimble("plan", name, "--budget", "1K", status=3).stderr)
        self.thimble("plan", name, "--html", "plan.html")
        self.assert_in_html("plan.html")

    def test_symbols_and_object_files(self) -> None:
        placeholder = "v" * len(NAME)
        subprocess.run(
            ["cc", "-xc", "-c", "-o", "v.o", "-"], input=f"int {placeholder} = 1;".encode(), cwd=self.folder, check=True
        )
        path = self.folder / "v.o"
        path.write_bytes(path.read_bytes().replace(placeholder.encode(), NAME))
        name = self.named("v.o")
        for words in (["cow", name], ["cow", "--statistics", name]):
            self.assert_on_terminal(self.thimble(*words).stdout)
            self.assert_in_json(self.thimble(*words, "--json").stdout)
            rows = list(csv.reader(io.StringIO(self.thimble(*words, "--csv").stdout.decode(), newline="")))
            self.assertEqual({len(row) for row in rows}, {len(rows[0])})
            cells = [cell for row in rows for cell in row if "<marquee>" in cell]
            self.assertEqual({cell[:6] for cell in cells}, {"'=1+1,"})  # A spreadsheet would compute it otherwise.

    def test_a_measured_command(self) -> None:
        command = "./" + self.named(shutil.which("ls"))
        result = self.thimble("mem", "run", "--json", "heap.json", "--html", "heap.html", "--", command)
        self.assert_on_terminal(result.stderr)
        self.assert_in_json((self.folder / "heap.json").read_bytes())
        self.assert_in_html("heap.html")
        self.assert_on_terminal(self.thimble("mem", "report", "heap.json").stdout)

    def test_equal_names_do_not_overwrite_each_other(self) -> None:
        for side in ("left", "right"):
            (self.folder / side).mkdir()
            shutil.copy(PLATE_PICTURE, self.folder / side / "gate.jpg")
        for command in (self.detect, ["plates"]):
            lines = lines_of(self.thimble(*command, "left", "right", "--save", command[0]))
            self.assertEqual([line["source"] for line in lines], ["left/gate.jpg", "right/gate.jpg"])
            self.assertEqual(set(self.contents(command[0])), {"gate.jpg", "gate-2.jpg"})


if __name__ == "__main__":
    unittest.main()
