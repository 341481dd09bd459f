"""The installed package, with no checkout in reach."""

import os
import re
import subprocess
import sys
import venv

from tests.support.installation import clean_environment


def test_the_demo_runs_from_a_wheel_and_never_reads_the_users_kubeconfig(wheel, scratch):
    venv.create(scratch / "venv")
    python = scratch / "venv" / "bin" / "python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile", wheel]
    subprocess.run(install, check=True)
    # Opening a pipe that nobody writes to blocks, so any reader would hang the demo.
    kubeconfig = scratch / "kubeconfig"
    os.mkfifo(kubeconfig)
    environment = clean_environment(
        scratch, KUBECONFIG=str(kubeconfig), BAYPLAN_KUBECONFIG=str(kubeconfig), PYTHONPATH="", COLUMNS="120"
    )

    demo = subprocess.run(
        [python.with_name("bayplan"), "demo"],
        cwd=scratch,
        env=environment,
        capture_output=True,
        text=True,
        timeout=100,
    )

    assert demo.returncode == 0, demo.stderr
    assert re.search(r"^web .* 30/30 ", demo.stdout, re.MULTILINE), demo.stdout
    story = r"Pending\n  gang default/Job/train needs room for 3 pods.*(  train-\w+  Running  node-\d+\n){3}"
    assert re.search(story, demo.stdout, re.DOTALL), demo.stdout
