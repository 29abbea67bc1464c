"""The examples of docs/python.md."""

import re
import shutil
from types import SimpleNamespace

from support import FIXTURES, KETTLE, ROOT, clip, command, skip


def test_each_example_runs(torch, tmp_path, monkeypatch, capsys):
    if "parakeet-tdt-0.6b-v3 (ready" not in command("model", "list"):
        skip("MODEL", "the model is not cached; run `sayso model pull parakeet-tdt`")
    monkeypatch.chdir(tmp_path)
    shutil.copy(KETTLE, "talk.mp3")
    shutil.copy(FIXTURES / "formats/words.arpa", "words.arpa")
    vocabulary = {label: number for number, label in enumerate(["<pad>", "|", "A", "B"])}
    logits = torch.randn(2, 30, 4, requires_grad=True)
    names = {
        "packets": [clip("kettle")[:9000], clip("kettle")[9000:].tobytes()],
        "processor": SimpleNamespace(tokenizer=SimpleNamespace(get_vocab=lambda: vocabulary)),
        "logits": logits,
        "lengths": [30, 20],
        "log_probs": logits.transpose(0, 1).log_softmax(-1),
        "targets": torch.tensor([2, 3, 2]),
        "input_lengths": [30, 20],
        "target_lengths": [2, 1],
    }
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(example, names)
    assert "S1: Please put the kettle on before the guests arrive." in capsys.readouterr().out
    assert "-->" in names["subtitles"] and len(names["results"]) == 2 and logits.grad.any()
