import pytest

from gfbf_env.support.destinations import check_target, refuse_existing, refuse_occupied


@pytest.mark.parametrize("caught", [FileExistsError, ValueError])
def test_a_refusal_is_caught_as_either_error_that_the_manual_names(tmp_path, caught):
    (tmp_path / "taken").touch()
    with pytest.raises(caught, match="taken already exists"):
        check_target(tmp_path / "taken")
    assert check_target(tmp_path / "taken", overwrite=True) == tmp_path / "taken"


def test_a_broken_link_is_not_a_free_name(tmp_path):
    refuse_existing(tmp_path / "link")
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    with pytest.raises(FileExistsError, match="link already exists. Move it"):
        refuse_existing(tmp_path / "link", "Move it")


def test_a_folder_is_occupied_only_by_the_names_given(tmp_path):
    folder, patterns = tmp_path / "out[1]", ["plan.json", "game-*.json"]
    refuse_occupied(folder, patterns)
    folder.mkdir()
    (folder / "notes.txt").touch()
    refuse_occupied(folder, patterns)
    (folder / "game-7.json").touch()
    with pytest.raises(FileExistsError, match="already holds game-7.json"):
        refuse_occupied(folder, patterns)
    with pytest.raises(FileExistsError, match="already holds a match"):
        refuse_occupied(folder, patterns, what="a match")
