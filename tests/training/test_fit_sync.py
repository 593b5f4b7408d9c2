from dataclasses import asdict, replace

import numpy as np
import pytest

from liptrace.jobs.analyze import DEMO_CLIP
from liptrace.sync.model import fitted_model

pytest.importorskip("torch")


def test_the_sync_model_is_fitted_and_saved(tmp_path, monkeypatch):
    from training import fit_sync, sync_sources

    (demo,) = sync_sources.load_sources([DEMO_CLIP], tmp_path, is_clean_only=True)
    demo.faces["small"] = demo.faces["clean"]
    model = fit_sync.fit_zero([demo], fitted_model())
    # So few programmes would lack the rare kinds.
    kinds = fit_sync.KINDS
    monkeypatch.setattr(fit_sync, "KINDS", dict.fromkeys(kinds, 1 / len(kinds)))
    people = [replace(demo, person=str(number)) for number in range(12)]
    stranger = replace(demo, sound=demo.sound[::-1])
    programmes = fit_sync.simulate(people, [stranger], model, 40, seed=3)
    found = fit_sync.searched(programmes, fitted := fit_sync.fit_search(programmes, model))
    fitted = fit_sync.fit_mismatches(found, fit_sync.fit_states(found, fitted))
    fit_sync.save(fitted, tmp_path / "timeline.json")
    assert fitted.state_weights != model.state_weights
    assert all(np.isfinite(value).all() for value in asdict(fitted).values())
