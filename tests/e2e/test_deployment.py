"""The DaemonSet's INI and capabilities, as far as they can be tried without Kubernetes."""
import gzip
import shutil
from pathlib import Path

import yaml

from harness import AS_USER, ROOT, compile_c, fold, needs_root, profcore, start, statistical, weight
from receivers import needs_curl, no_proxy, receiver  # noqa: F401

SERVICE = """
#include <stdio.h>
void serve(void);
int main(void) { fputs("serving\\n", stderr); serve(); return 1; }
"""
LIBRARY = """
#include <sys/random.h>
// This name is in the file alone, and not in the process's memory.
__attribute__((noinline)) static void work(void) { for (char all[1 << 16]; getrandom(all, sizeof all, 0) > 0;); }
void serve(void) { work(); work(); }
"""


def keep_body(path, headers, body):
    return gzip.decompress(body)


@needs_root
@needs_curl
def test_its_capabilities_are_enough_for_another_users_container():
    settings, daemons = yaml.safe_load_all((ROOT / "packaging/daemonset.yaml").read_text())
    [container] = daemons["spec"]["template"]["spec"]["containers"]
    capabilities = container["securityContext"]["capabilities"]["add"]
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        capabilities.append("SYS_ADMIN")
    confined = ["setpriv", "--no-new-privs", "--bounding-set=-all,+" + ",+".join(capabilities).lower()]

    private = Path("private").resolve()
    private.mkdir()
    (private / "service.c").write_text(SERVICE)
    (private / "library.c").write_text(LIBRARY)
    library = compile_c(private / "library.c", private / "library.so", "-shared", "-fPIC")
    program = compile_c(private / "service.c", private / "service", library)
    for path in (private, library, program):
        shutil.chown(path, 65534)
        path.chmod(0o700)
    with start("unshare", "--mount", *AS_USER, program) as service, receiver(keep_body, then=(200, b"")) as server:
        assert service.stderr.readline() == "serving\n"
        library.unlink()
        Path("pod.ini").write_text(settings["data"]["profcore.ini"].replace("http://otel-collector:4318", server.url))
        profcore("-c", "pod.ini", "-d", "1", prefix=confined)
    Path("pushed.otlp").write_bytes(server.uploads[0])
    profcore("import", "pushed.otlp", "--process", "service", "-o", "pushed.pb")
    stacks = fold("pushed.pb")
    with statistical():
        assert weight(stacks) > 0
    assert weight(stacks, "main", "serve", "work") == weight(stacks)
    assert any("sys_getrandom" in frame for stack in stacks for frame in stack)
