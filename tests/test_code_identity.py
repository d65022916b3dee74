"""A user's function is known by its code and its values."""

import subprocess
import sys
from functools import partial

import pytest
import torch

from wdc.errors import UserError
from wdc.plugin import Plugin

HEAD = "import functools, logging, threading\nimport numpy as np\nimport torch\n"
# Each has a VALUE that changes what `f` does.
SOURCES = {
    "body": "def f(x, s): return x + VALUE",
    "constant": "NOISE = VALUE\ndef f(x, s): return x + NOISE",
    "default": "def f(x, s, size=VALUE): return x + size",
    "keyword": "def f(x, s, *, size=VALUE): return x + size",
    "helper": "def g(x): return x * VALUE\ndef f(x, s): return g(x)",
    "nested": "K = VALUE\ndef f(x, s): return sum([x * K for _ in range(2)])",
    "recursive": "K = VALUE\ndef f(x, s): return f(x, 0) if s else x * K",
    "closure": "def make(k): return lambda x, s: x * k\nf = make(VALUE)",
    "partial": "def g(x, s, k): return x * k\nf = functools.partial(g, k=VALUE)",
    "dictionary": "K = {'a': [1, {'x', 'y', 'z', VALUE}]}\ndef f(x, s): return x * len(K)",
    "text": "MODE = 'mode VALUE'\ndef f(x, s): return x * len(MODE)",
    "array": "K = np.zeros(5000)\nK[2500] = VALUE\ndef f(x, s): return x + K.sum()",
    "tensor": "K = torch.zeros(5000).bfloat16()\nK[2500] = VALUE\ndef f(x, s): return x + K.sum()",
    "object": "class A:\n def __init__(a, k): a.k = k\n def __call__(a, x, s): return x * a.k\nf = A(VALUE)",
    "class": "class A:\n k = VALUE\nclass B(A):\n def g(self, x, s): return x * self.k\nf = B().g",
    "static": "class A:\n @staticmethod\n def g(x): return x * VALUE\ndef f(x, s): return A.g(x)",
    "library object": "drop = torch.nn.Dropout(0.VALUE)\ndef f(x, s): return drop(x)",
    "decorated": "@torch.no_grad()\ndef f(x, s): return x + VALUE",
    "cached": "@functools.cache\ndef g(): return VALUE\ndef f(x, s): return x + g()",
    "beside state": "rng, lock, log = np.random.default_rng(), threading.Lock(), logging.getLogger('a')\n"
    "def f(x, s): return (rng, lock, log, VALUE)",
}


def digest(path, source, value):
    path.write_text(HEAD + source.replace("VALUE", str(value)))
    return Plugin(f"{path}:f").digest


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_a_changed_value_changes_the_digest_and_a_move_or_a_comment_does_not(source, tmp_path):
    first = digest(tmp_path / "a.py", source, 2)
    assert digest(tmp_path / "a.py", source, 3) != first
    assert digest(tmp_path / "b.py", f"# a comment\nUNUSED = 1\n\n{source}", 2) == first


def test_digests_are_the_same_in_another_process(tmp_path):
    here = [digest(tmp_path / f"{number}.py", source, 2) for number, source in enumerate(SOURCES.values())]
    code = f"from wdc.plugin import Plugin\nfor n in range({len(here)}): print(Plugin(f'{tmp_path}/{{n}}.py:f').digest)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == here


@pytest.mark.parametrize(
    "source",
    [
        "import mine\ndef f(x, s): return x * mine.K",
        "from mine import g\ndef f(x, s): return g(x)",
        "def f(x, s):\n from mine import g\n return g(x)",
    ],
)
def test_the_user_s_other_modules_are_followed(source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for constants in ("K, OTHER = 1, 1", "K, OTHER = 1, 22", "K, OTHER = 333, 1"):
        (tmp_path / "mine.py").write_text(f"{constants}\ndef g(x): return x * K")
        found.append(digest(tmp_path / "a.py", source, 0))
        del sys.modules["mine"]
    assert found[0] == found[1] != found[2]


def test_numbers_are_shown_and_text_is_not(tmp_path):
    (tmp_path / "a.py").write_text("NOISE, TOKEN = 0.3, 'hunter2'\ndef f(x, s):\n 'Doc.'\n return NOISE, TOKEN")
    parts = Plugin(f"{tmp_path}/a.py:f").parts
    assert parts["NOISE"] == "0.3" and "hunter2" not in str(parts)


def test_callables_without_a_name_of_their_own_are_told_apart():
    callables = [lambda x, s: x, lambda x, s: -x, partial(torch.add, alpha=1), partial(torch.add, alpha=2)]
    assert len({Plugin.of(each).name for each in callables}) == 4
    assert Plugin.of(digest).name.endswith(":digest")
    with pytest.raises(UserError, match="Pass the function itself"):
        _ = Plugin(Plugin.of(callables[0]).name).function
