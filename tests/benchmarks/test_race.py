"""Jobs are timed by turns, and set against their peer."""

from benchmarks.race import Job, PeerJob, Race, output_folder
from benchmarks.run import Run
from benchmarks.timing import Cost


def test_a_race_gives_ratios_of_medians_for_the_chosen_rows(monkeypatch, tmp_path):
    run = Run(tmp_path, "dev", None, None, tmp_path, "3 track python", tmp_path)
    ours, theirs, turns = iter([1, 9, 2]), iter([6, 5, 50]), []

    def track():
        turns.append("ours")
        (output_folder(run) / "saved").touch(exist_ok=False)

    def time_peer(*_):
        turns.append("theirs")
        return Cost(next(theirs), 7), Cost(8, 9)

    monkeypatch.setattr(Run, "time_peer", time_peer)
    monkeypatch.setattr("benchmarks.race.timed", lambda call: call() or Cost(next(ours), 3))
    jobs = {"Peer": PeerJob("", []), "`track`": Job(track, ["track"]), "`sync`": Job(track)}
    assert list(Race.of(run, "A clip of 30 s", jobs).rows()) == []
    assert list(Race.of(run, "A clip of 3 s", jobs).rows()) == [
        ("**A clip of 3 s**",),
        ["Peer", "6.00 (7.00)", "", "8.00 (9.00)", ""],
        ["`track`", "2.00 (3.00)", "3.00x", "", ""],
    ]
    assert turns == ["theirs", "ours"] * 3
