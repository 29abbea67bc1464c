"""The search alone."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from . import _cuda, _native, _settings
from ._audio import Samples, as_array
from ._errors import ConfigError, InputError
from ._settings import DecoderSettings, FilePath
from ._transcript import Transcript, transcript_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CtcDecoder:
    """Decodes the scores of any CTC model, with a language model, phrases, a grammar or a graph.

    The `labels` are a list in the order of the columns, a tokenizer's `get_vocab()`, or a file such
    as `vocab.json`. The `blank` is by default the label `<pad>`, `<blank>` or `""`, or else a last
    column without a label. `frame_ms` is the model's step, from which words get their times.
    """

    def __init__(
        self,
        labels: Sequence[str] | Mapping[str, int] | FilePath,
        *,
        blank: int | None = None,
        frame_ms: int = 20,
        **settings: Unpack[DecoderSettings],
    ) -> None:
        _settings.check(settings, DecoderSettings, "CtcDecoder()")
        if isinstance(labels, Mapping):
            if sorted(labels.values()) != list(range(len(labels))):
                raise ConfigError("the labels' numbers must count the columns from 0")
            labels = sorted(labels, key=labels.__getitem__)
        source = os.path.expanduser(labels) if isinstance(labels, str | os.PathLike) else labels
        config = _settings.applied(_native.Config(None), {"device": "cpu", **settings})
        if not config.uses_only_cpu:
            _cuda.load_libraries()
        self._decoder = _native.Decoder(config, source, blank, frame_ms)
        self._layout = json.loads(config.layout)

    def decode(self, scores: Samples, *, phrases: Iterable[str] | None = None) -> Transcript:
        """Decodes `[frames, labels]` of logits or log-probabilities, with further `phrases`."""
        return self.decode_batch([scores], phrases=phrases)[0]

    def decode_batch(
        self,
        scores: Samples | Iterable[Samples],
        lengths: Samples | Sequence[int] | None = None,
        *,
        phrases: Iterable[str] | None = None,
    ) -> list[Transcript]:
        """Decodes a list of those, or `[items, frames, labels]` with each item's frames."""
        items = list(as_array(scores) if hasattr(scores, "__array__") else map(as_array, scores))
        columns = self._decoder.columns
        for item in items:
            if item.shape[1:] != (columns,) or item.dtype.kind != "f":
                raise InputError(
                    f"the scores are {item.shape} of {item.dtype}, but these labels need "
                    f"[frames, {columns}] of floats; for a batch, use decode_batch()"
                )
        if lengths is not None:
            counts = as_array(lengths).reshape(-1).tolist()
            pairs = list(zip(items, counts, strict=False))
            if len(counts) != len(items) or any(not 0 <= n <= len(item) for item, n in pairs):
                raise InputError("lengths: each item needs one, of at most its frames")
            items = [item[:count] for item, count in pairs]
        utterances = [item.astype("<f4", copy=False).tobytes() for item in items]
        results = json.loads(self._decoder.decode(utterances, _settings.phrase_list(phrases)))
        return [transcript_of(result, "audio", self._layout) for result in results]
