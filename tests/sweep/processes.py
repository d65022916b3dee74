"""Run sweeps as users do, in processes of their own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.soak import TRIVIAL
from wdc.files import home

ROOT = Path(__file__).parents[2]
FAULTS = Path(__file__).with_name("faults.py")
CHEAP = TRIVIAL | {"train.epochs": 4, "train.batch_size": 16}


def fault(name):
    return {"perturb.function": f"{FAULTS}:{name}"}


def write_script(folder, cells, **settings):
    """A script whose sweep, `faults`, has one trial for each bundle of settings."""
    folder.mkdir(exist_ok=True)
    script = folder / "study.py"
    script.write_text(
        "from wdc.cli.sweep import main\nfrom wdc.sweep import Sweep\n"
        f"sweep = Sweep('faults', settings={CHEAP | settings!r}, grid={{'fault': {cells!r}}})\n"
        "if __name__ == '__main__':\n    main(sweep)\n"
    )
    return script


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # tests that run as a background job inherit an ignored SIGINT


class Process:
    """A process with its own group, as a shell would start it, whose output goes to a file."""

    def __init__(self, command, log, **options):
        self.log, self.family = log, set()
        with log.open("w") as file:
            self.popen = psutil.Popen(
                [*map(str, command)],
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=hear_ctrl_c,
                **options,
            )

    @property
    def output(self):
        return self.log.read_text()

    def until(self, condition, timeout=600):
        """Wait for a condition, while noting every process that this one starts."""
        deadline = time.monotonic() + timeout
        while True:
            ended = self.popen.poll() is not None
            with suppress(psutil.NoSuchProcess):
                self.family.update(self.popen.children(recursive=True))
            if result := condition():
                return result
            assert not ended, f"it ended with {self.popen.returncode}:\n{self.output}"
            assert time.monotonic() < deadline, f"it timed out:\n{self.output}"
            time.sleep(0.2)

    def wait(self):
        self.until(lambda: self.popen.poll() is not None)
        return self.popen.returncode

    def kill_family(self):
        self.until(lambda: True)
        for process in (self.popen, *self.family):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.popen.wait()


def paused_workers(process, count=1):
    """Wait until this many living workers are held by `faults.pauses`."""

    def found():
        workers = []
        for path in home().glob("paused-*"):
            with suppress(psutil.NoSuchProcess):
                worker = psutil.Process(int(path.name.split("-")[1]))
                if worker.status() != psutil.STATUS_ZOMBIE:
                    workers.append(worker)
        return workers if len(workers) == count else None

    return process.until(found)


def venv_path():
    """A PATH on which `python` and `ray` are this environment's."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
