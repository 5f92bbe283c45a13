from pathlib import Path

import pytest

from importing.files import listed, refusal, scan


def test_columns_that_identify_are_not_stored_and_the_others_are_named(project):
    Path("t.csv").write_text("case,Patient_Name,date of birth,MRN,site name\na,Dupont,1950-01-02,77,Oslo\n")
    notes = project.import_files(scan(), patients="t.csv").notes
    assert listed(project)["a"].attributes == {"site name": "Oslo"}
    assert "These columns are stored with each case: site name." in notes


@pytest.mark.parametrize(("column", "meant"), [("spilt", "split"), ("pateint", "patient")])
def test_a_misspelt_column_that_decides_splits_is_refused(project, column, meant):
    Path("t.csv").write_text(f"case,{column}\na,test\n")
    assert f"Name it {meant!r}" in refusal(project, scan(), patients="t.csv")
