from workup_cli.terminal import TimeLeft


def test_the_time_left_starts_from_the_first_fit_and_then_follows_the_folds():
    left = TimeLeft(now=100)
    assert left.after(0, None, now=104) is None
    assert left.after(1, 4, now=106) == 6
    assert left.after(0, 5, now=112) == 60
    assert left.after(2, 5, now=120) == 12
    assert left.after(5, 5, now=130) == 0
    assert left.after(0, 3, now=131) == 36


def test_no_time_is_guessed_before_anything_was_timed():
    assert TimeLeft(now=0).after(0, 5, now=0.1) is None
