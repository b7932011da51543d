"""User ids that are new, and look like the data's own."""

import re
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)")
_LETTER = re.compile(r"[^\W_]")
_MOST_TEMPLATES = 10_000
_N_ROUNDS = 8


def new_ids(ids: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[Any]:
    """Return ``ids`` followed by ``count`` new ones of the same kind."""
    if ids.dtype.kind in "iu":
        numbers = ids if ids.itemsize == 8 else ids.astype(np.int64)
        return np.concatenate([numbers, _new_numbers(numbers, count, rng)])
    # Beyond 2**53, neighbouring whole numbers are one float.
    if ids.dtype.kind == "f" and np.abs(ids).max() < 2**52:
        return np.append(ids, _new_numbers(np.ceil(ids).astype(np.int64), count, rng))
    if ids.dtype.kind in "Mm":
        return new_ids(ids.view(np.int64), count, rng).view(ids.dtype)
    kind = pd.api.types.infer_dtype(ids)
    texts = ids.tolist() if kind == "string" else [str(id_) for id_ in ids]
    fresh: list[Any] = _new_numbered(texts, count, rng) or _new_tokens(texts, count, rng)
    if kind == "integer":
        fresh = [int(text) for text in fresh]
    elif isinstance(ids[0], UUID):
        fresh = [UUID(text) if len(text) == len(texts[0]) else text for text in fresh]
    return np.concatenate([ids.astype(object), np.array(fresh, dtype=object)])


def _new_numbers(numbers: NDArray[Any], count: int, rng: np.random.Generator) -> NDArray[Any]:
    """Return unused numbers from the gaps among ``numbers``, and then from beyond the last."""
    used = np.sort(numbers)
    fresh = used[:0]
    for _ in range(_N_ROUNDS):
        # Every gap is as likely as any other, so new numbers are dense where the real ones are.
        gaps = np.flatnonzero((used[1:] > used[:-1]) & (used[1:] - 1 > used[:-1]))
        if len(fresh) >= count or not gaps.size:
            break
        gaps = rng.choice(gaps, 2 * count)
        drawn = pd.unique(rng.integers(used[gaps] + 1, used[gaps + 1], dtype=used.dtype))
        fresh = np.append(fresh, drawn)
        used = np.sort(np.append(used, drawn))
    steps = np.arange(1, count - len(fresh) + 1).astype(used.dtype)
    has_room = int(used[-1]) + count <= np.iinfo(used.dtype).max
    beyond = used[-1] + steps if has_room else used[0] - steps
    return np.append(fresh[:count], beyond)


def _new_numbered(texts: list[str], count: int, rng: np.random.Generator) -> list[str]:
    """Return new ids if all are one text around a number, such as "user_007"; else none."""
    first = _NUMBERED.fullmatch(texts[0])
    if first is None:
        return []
    prefix, _, suffix = first.groups()
    pattern = re.compile(f"{re.escape(prefix)}[0-9]{{1,18}}{re.escape(suffix)}")
    if not all(map(pattern.fullmatch, texts)):
        return []
    digits = [text[len(prefix) : len(text) - len(suffix)] for text in texts]
    width = min(map(len, digits))
    numbers = _new_numbers(np.array(list(map(int, digits))), count, rng)
    return [f"{prefix}{number:0{width}d}{suffix}" for number in numbers.tolist()]


def _new_tokens(texts: list[str], count: int, rng: np.random.Generator) -> list[str]:
    """Return new ids that take each character from some real id of one length and punctuation."""
    sample = np.array([texts[place] for place in rng.permutation(len(texts))[:_MOST_TEMPLATES]])
    shapes = np.array([_LETTER.sub("a", text) for text in sample.tolist()])
    order = np.argsort(shapes)
    templates, shapes = sample[order], shapes[order]
    letters = templates.view(np.uint32).reshape(len(templates), -1)
    peer_ranges = np.array([np.searchsorted(shapes, shapes, side) for side in ("left", "right")])

    used, fresh = set(texts), []
    for _ in range(_N_ROUNDS):
        peers = peer_ranges[:, rng.integers(len(templates), size=count)]
        mixed = np.column_stack([column[rng.integers(peers[0], peers[1])] for column in letters.T])
        drawn = mixed.view(templates.dtype).ravel().tolist()
        fresh += [text for text in dict.fromkeys(drawn) if text not in used]
        used.update(fresh)
        if len(fresh) >= count:
            return fresh[:count]
    # The ids are too few or too short to mix, so a number tells the rest apart, as people do.
    number = 0
    while len(fresh) < count:
        number += 1
        if (text := f"{drawn[number % count]}{number}") not in used:
            used.add(text)
            fresh.append(text)
    return fresh
