"""Labels on processes, from control groups that are laid out as Docker's, systemd's and the kubelet's are."""
import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness import PROFCORE, needs_root, profcore, start, statistical, wait_until
from readers import read_pprof

ID = {name: name[0] * 64 for name in ("a", "b", "c")}
UID = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
BUSY = "i=0; while [ $i -lt %d ]; do i=$((i+1)); done"


@contextlib.contextmanager
def groups(kind, *paths):
    """Makes the groups below one of this test's own, and yields the file that moves a process into each."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [Path(mount[1]) for mount in mounts if kind in (mount[2], *mount[3].split(","))]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip(f"no writable hierarchy of {kind}")
    top = roots[0] / f"profcore-test-{os.getpid()}"
    try:
        for path in paths:
            (top / path).mkdir(parents=True)
        yield [top / path / "cgroup.procs" for path in paths]
    finally:
        for folder, _, _ in os.walk(top, topdown=False):
            wait_until(lambda: not Path(folder, "cgroup.procs").read_text())
            os.rmdir(folder)


def labels_by_process(path):
    return {sample.labels["process_name"]: {key: text for key, text in sample.labels.items() if "." in key}
            for sample in read_pprof(path).samples}


def test_only_opentelemetrys_variables_are_kept():
    profcore("-o", "p.pb", "-o", "p.profcore", "-o", "p.otlp", "sh", "-c", BUSY % 100000,
             env={"OTEL_SERVICE_NAME": "shop", "DB_PASSWORD": "hunter2",
                  "OTEL_RESOURCE_ATTRIBUTES": "service.name=other, deployment.zone = a%2Cb ,broken,=x"})
    labels = labels_by_process("p.pb")["sh"]
    with statistical():  # the shell may have ended before profcore got to look
        assert "service.name" in labels
    assert (labels["service.name"], labels["deployment.zone"]) == ("shop", "a,b")
    assert b"hunter2" not in Path("p.pb").read_bytes() + Path("p.otlp").read_bytes()
    profcore("--no-labels", "-o", "p.pb", "OTEL_SERVICE_NAME=shop", "sh", "-c", BUSY % 100000)
    assert labels_by_process("p.pb")["sh"] == {}


@needs_root
@pytest.mark.parametrize("kind", ["cgroup2", "name=systemd"])
@pytest.mark.parametrize("path, labels", [
    (f"system.slice/docker-{ID['a']}.scope", {"container.id": ID["a"]}),
    (f"docker/{ID['a']}/init", {"container.id": ID["a"]}),
    ("system.slice/web.service/workers", {"systemd.unit": "web.service"}),
    (f"user@0.service/vte-spawn-{UID}.scope", {}),
    (f"crio-conmon-{ID['a']}.scope", {}),
    (f"ecs/{'d' * 32}/{'d' * 32}-123", {"container.id": f"{'d' * 32}-123"}),
    (f"kubepods.slice/kubepods-burstable-pod{UID.replace('-', '_')}.slice/cri-containerd-{ID['b']}.scope",
     {"container.id": ID["b"], "k8s.pod.uid": UID, "k8s.pod.name": "shop-7d", "k8s.namespace.name": "prod",
      "k8s.container.name": "web-app"}),
    (f"kubepods/pod{UID}/{ID['c']}",
     {"container.id": ID["c"], "k8s.pod.uid": UID, "k8s.pod.name": "shop-7d", "k8s.namespace.name": "prod"})])
def test_layouts(kind, path, labels):
    Path(f"log/pods/prod_shop-7d_{UID}").mkdir(parents=True)
    Path("log/containers").mkdir()
    Path(f"log/containers/shop-7d_prod_web-app-{ID['b']}.log").symlink_to("nowhere")
    with groups(kind, path) as [door]:
        # The shell stays in the group until profcore has looked.
        profcore("--set", "stage-labels.log_dir=log", "-o", "p.pb", "sh", "-c",
                 f"echo $$ > '{door}'; exec dash -c '{BUSY % 60000}; sleep 0.1'")
    with statistical():
        assert labels_by_process("p.pb")["dash"] == labels


@needs_root
def test_hundreds_of_short_processes_have_the_right_container():
    for name in ID:
        Path(f"short-{name}").symlink_to("/bin/dash")
    with groups("cgroup2", *(f"docker-{id}.scope" for id in ID.values())) as doors:
        with start(PROFCORE, "-a", "-o", "p.pb") as recorder:
            assert any("recording" in line for line in recorder.stderr)
            loop = "; ".join(f"sh -c 'echo $$ > {door}; exec ./short-{name} -c \"$0\"' '{BUSY % 1000}'"
                             for name, door in zip(ID, doors))
            with start("sh", "-c", f"for i in $(seq 100); do {loop}; done") as shell:
                assert shell.wait() == 0
            recorder.send_signal(signal.SIGINT)
            recorder.communicate()
    ours = [sample for sample in read_pprof("p.pb").samples if sample.labels["process_name"].startswith("short-")]
    right = [sample for sample in ours if sample.labels.get("container.id") == ID[sample.labels["process_name"][-1]]]
    total = sum(sample.values["samples"] for sample in ours)
    with statistical():
        assert total > 100 and sum(sample.values["samples"] for sample in right) >= 0.999 * total


@needs_root
def test_a_child_that_has_ended_unreaped_keeps_its_container():
    with groups("name=systemd", f"docker/{ID['a']}") as [door]:
        profcore("-o", "p.pb", "sh", "-c", f"echo $$ > '{door}'; for i in $(seq 50); do ({BUSY % 1500}) & done; "
                 "exec sleep 1")
    samples = read_pprof("p.pb").samples
    with statistical():
        assert sum("container.id" not in sample.labels for sample in samples) < 0.1 * len(samples)
