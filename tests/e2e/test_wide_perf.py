"""backend-perf on programs that must be installed first."""
# flake8: noqa: F811
import os
import shutil

from harness import PROGRAMS, conda, run, share, statistical
from perf_recording import record, samples
from perf_recording import bpf, perf_events  # noqa: F401


def test_ocaml_5_is_whole_across_its_stacks(bpf):
    prefix = conda("ocaml5", "ocaml=5.3")
    shutil.copy(PROGRAMS / "unwind/sorting.ml", ".")
    run(prefix / "bin/ocamlopt", "-g", "sorting.ml", "-o", "sorting",
        env={"OCAMLLIB": str(prefix / "lib/ocaml"), "PATH": f"{prefix}/bin:{os.environ['PATH']}"})
    record("./sorting")
    with statistical():
        assert share(samples(), "_start", "main", "Sorting.entry") > 85
