"""Reading format 2, which is today's archive with other names for some parts and fields."""

from typing import Any

_TAGS = {
    "cells": "inverted_file",
    "departure": "semi_supervised",
    "familiarity": "applicability_domain",
    "likeness": "block_kernel",
    "track_record": "calibration_set",
    "twin": "baseline",
}
_FIELDS = {
    "auto": {"twin": "baseline", "departure": "semi_supervised"},
    "departure": {"twin_factor": "baseline_factor", "freedom": "slack"},
    "model": {"track_record": "calibration_set"},
    "neighbourhood": {"cells": "inverted_file"},
    "novelty": {
        "crowd": "background",
        "crowd_parts": "background_parts",
        "crowd_weight": "background_weight",
    },
    "paper": {"twin": "baseline", "familiarity": "domain"},
    "ridge_term": {"likeness": "block_kernel"},
    "scales": {"familiarity": "domain"},
}
"""By their parts' old tags."""


def upgrade(described: Any) -> Any:
    """What a manifest of format 2 says of a value, as today's would say it."""
    match described:
        case list():
            return [upgrade(item) for item in described]
        case {"part": str(tag), "fields": dict(old)}:
            names = _FIELDS.get(tag, {})
            fields = {names.get(name, name): upgrade(value) for name, value in old.items()}
            if tag == "sentence_encoder":
                fields["revision"] = None
            return {"part": _TAGS.get(tag, tag), "fields": fields}
    return described
