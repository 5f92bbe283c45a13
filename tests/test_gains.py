import pytest

import making
from antrum.gains import Gain, plateau
from antrum.ledger import jobs
from antrum.ledger.schema import jobs as table


def history(*rounds, scored=50):
    return [(20, None)] + [(slices, Gain(1, 0, 0, dice, None, scored)) for slices, dice in rounds]


@pytest.mark.parametrize(
    ("rounds", "stopped"),
    [
        ([(40, 0.1), (60, 0.002), (80, 0.001)], True),
        ([(40, 0.1), (60, -0.02), (80, 0.004)], True),
        ([(40, 0.1), (60, 0.003), (80, 0.003)], False),
        ([(40, 0.1), (80, 0.0)], False),  # one round may be chance
        ([(40, 0.1), (42, 0.0), (44, 0.0)], False),  # too few labels to tell
        ([(40, 0.1), (80, 0.0), (80, 0.0)], False),
        ([], False),
    ],
)
def test_labels_have_stopped_helping_once_many_more_bought_next_to_nothing(rounds, stopped):
    assert bool(plateau(history(*rounds))) == stopped


def test_a_few_validation_slices_show_no_plateau():
    assert plateau(history((40, 0.0), (80, 0.0), scored=4)) is None


def test_status_says_what_the_labels_bought(project, antrum):
    for slices, dice in ((20, None), (40, 0.001), (60, 0.002)):
        version = making.model(project)
        gain = dice and vars(Gain(version - 1, 20, 95, dice, (-0.01, 0.014), 30))
        with project.ledger.write() as db:
            db.execute(
                table.update().where(table.c.id == jobs.listed(db)[-1].id).values(slices=slices, result={"gain": gain})
            )
    said = antrum("status").out
    assert (
        "20 more labelled slices (95 expert minutes) bought +0.002 validation Dice over version 2, 95% interval" in said
    )
    assert "More labels have stopped helping: going from 20 to 60 slices gained 0.003 Dice." in said
