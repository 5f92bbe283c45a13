import pytest

from antrum import AntrumError
from antrum.config import Settings
from antrum.recipes import Recipe


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "file.yaml").write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("minuts: 2", "unknown setting 'minuts'. Did you mean 'minutes'"),
        ("queue_size: 2\nQueue-Size: 3", "'queue_size' is set twice"),
        ("minutes: 2\nsteps: 5", "not both"),
        ("\n", "the file is empty"),
        ("minutes:2", "a space after the colon"),
        ("- minutes: 2", "name: value"),
        ("[a]: 2", "name: value"),
        ("seed: 1\nminutes: [2", "line 2: this is not YAML"),
        ("minutes: 0", "minutes: .* greater than 0"),
        ("minutes: nan", "minutes: .* finite"),
        ("minutes: 1:30", "minutes: .* not '1:30'"),
        ("minutes: 1,5", "minutes: .* not '1,5'"),
        ("minutes: yes", "minutes: .* not 'yes'"),
        ("steps: 1.000", "steps: .* digits alone"),
        ("dimensions: 4", "dimensions: .* 2 or 3"),
        pytest.param("seed: " + "[" * 600, "name: value", id="deep"),
        pytest.param("#" * 70000, "64 KiB", id="long"),
    ],
)
def test_a_bad_recipe_gets_one_line_with_the_file_and_the_cause(written, text, cause):
    with pytest.raises(AntrumError, match=rf"^\S*file\.yaml.*{cause}.*$"):
        Recipe.load(written(text))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("# all planned", {}),
        ("minutes:\nseed: null", {}),
        ("Queue Size: 5\r\nLEARNING-RATE: 1e-3\r\n", {"queue_size": 5, "learning_rate": 0.001}),
        ("steps: 010", {"steps": 10}),
        ("dimensions: 3D", {"dimensions": 3}),
        ('{"dimensions": 2, "minutes": "1.5"}', {"dimensions": 2, "minutes": 1.5}),
    ],
)
def test_a_recipe_means_what_was_typed(written, text, values):
    assert Recipe.load(written(text)) == Recipe(**values)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_not_part_of_the_first_name(written, encoding):
    assert Settings.read(written("name: nose\nmodality: MR", encoding)) == Settings(name="nose", modality="mr")


def test_another_encoding_is_refused_by_name(written):
    with pytest.raises(AntrumError, match="Save it as UTF-8"):
        Settings.read(written("name: nose  # Höhle", "cp1252"))


@pytest.mark.parametrize("name", ["007", "1.10", "no", "2024-01-01"])
def test_a_name_stays_as_typed(written, name):
    assert Settings.read(written(f"name: {name}")).name == name


@pytest.mark.parametrize("url", ["postgresql://me:hunter2@db/x", "postgresql://db/x?password=hunter2"])
def test_a_password_is_refused_and_not_repeated(written, url):
    with pytest.raises(AntrumError, match="holds a password") as caught:
        Settings.read(written(f"name: nose\nledger: {url}"))
    assert "hunter2" not in str(caught.value)


def test_a_budget_on_the_command_line_replaces_the_recipes(written):
    assert Recipe.load(written("minutes: 2\nseed: 3"), steps=5, seed=None) == Recipe(steps=5, seed=3)


def test_a_missing_recipe_is_named(tmp_path):
    with pytest.raises(AntrumError, match=r"unknown recipe or file .*absent\.yaml"):
        Recipe.load(tmp_path / "absent.yaml")


def test_an_unreadable_file_is_named(tmp_path):
    with pytest.raises(AntrumError, match="cannot be read"):
        Settings.read(tmp_path)
