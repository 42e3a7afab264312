"""`thimble doctor`, in a copy of the build whose parts are taken away or broken."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from colorimeter import THIMBLE

BUILD = Path(THIMBLE).parent
TWIN = BUILD / "tests/cuda/libcuda_twin_plugin.so"


class DoctorTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.program = Path(shutil.copy(THIMBLE, folder.name))
        self.helpers = Path(folder.name, "libexec/thimble")
        self.helpers.mkdir(parents=True)
        self.install("thimble-doctor")

    def install(self, name):
        shutil.copy(BUILD / "libexec/thimble" / name, self.helpers)

    def doctor(self, *words, status=0, **variables):
        command = [self.program, "doctor", *words]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def section(self, name, **options):
        findings = json.loads(self.doctor("--json", **options))["findings"]
        return {each["name"]: each["text"] for each in findings if each["section"] == name}

    def compile_part(self, name, source, *flags):
        subprocess.run(["cc", "-xc", "-", "-o", self.helpers / name, *flags], input=source, text=True, check=True)

    def test_every_set_of_kernels_passes_and_what_is_absent_is_no_problem(self):
        kernels = self.section("kernels")
        self.assertRegex(kernels.pop("GPU"), "^none: .*missing")
        self.assertIn(kernels.pop("in use"), kernels)
        self.assertEqual(set(kernels.values()), {"passed"})
        self.assertEqual(set(self.section("parts").values()), {"not installed"})

    def test_the_text_names_the_machine_and_no_secret(self):
        text = self.doctor(THIMBLE_API_KEY="sesame", CUDA_VISIBLE_DEVICES="\x1b")
        self.assertIn(os.uname().release, text)
        self.assertIn(r'"\x1b"', text)
        self.assertNotIn("sesame", text)
        self.assertTrue(text.endswith("\nNo problems\n"))

    def test_a_set_that_the_cpu_lacks_is_a_problem(self):
        self.assertIn("this CPU runs only", self.section("kernels", status=1, THIMBLE_TARGET="abacus")["in use"])

    @unittest.skipUnless((BUILD / "libexec/thimble/thimble-ffmpeg.so").exists(), "needs the FFmpeg plug-in")
    def test_ffmpeg_gives_its_version(self):
        self.install("thimble-ffmpeg.so")
        self.assertRegex(self.section("parts")["video, system's FFmpeg"], r"^FFmpeg n?\d+\.\d")

    def test_a_missing_library_and_a_crash_are_findings(self):
        self.compile_part("libgone.so", "int gone;", "-shared")
        self.compile_part(
            "thimble-serve", "extern int gone; int main() { return gone; }", f"-L{self.helpers}", "-lgone"
        )
        self.compile_part("thimble-cuda.so", "__attribute__((constructor)) void f() { __builtin_trap(); }", "-shared")
        text = self.doctor(status=1)
        self.assertRegex(text, "serve +FAILED: .* lacks libgone.so")
        self.assertRegex(text, "GPU +FAILED: (Illegal instruction|Trace)")
        self.assertTrue(text.endswith("\n2 problems\n"))

    def test_a_gpu_is_checked(self):
        shutil.copy(TWIN, self.helpers / "thimble-cuda.so")
        self.assertRegex(self.section("kernels")["GPU"], "^passed: host twin")
        self.assertIn("kernel for pool", self.section("kernels", status=1, THIMBLE_TWIN_SKIPS_POOLS="1")["GPU"])


if __name__ == "__main__":
    unittest.main()
