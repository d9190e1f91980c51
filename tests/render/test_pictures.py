"""Frames, the window and GIFs."""

import copy
import io
import itertools
import pickle

import numpy as np
import pytest
from games import ALL_WILDS, every_player_count, everything, play, started, table
from PIL import Image, ImageSequence

import gfbf_env
from gfbf_env.render import picture, window
from gfbf_env.render.faces import FACES
from gfbf_env.ui.gif import make_gif
from gfbf_env.ui.narration import Narrator


@every_player_count
def test_frames_are_new_arrays_of_one_shape_and_change_nothing(players):
    env = started(num_players=players, render_mode="rgb_array")
    before, frame = everything(env), env.render()
    assert (frame.dtype, frame.shape) == (np.uint8, (128 + 80 * players, 896, 3))
    frame[:] = 0
    for twin in (env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert twin.render().any()
        assert everything(twin) == before


@pytest.mark.parametrize(
    ("hands", "moves", "other_hands", "other_moves"),
    [
        (["GGB", "GGG", "GGB"], "", ["GGG", "GGB", "GGB"], ""),
        (["GGB", "GGG", "GGB"], "GB", ["GGB", "GGG", "GGB"], "BG"),
        (["GGB", "GGG", "GGB"], "GBpp", ["GGB", "GGG", "GGB"], "GGpp"),
        (["GGB", "GGG", "GGB"], "GBpppfp", ["GGG", "GGB", "GGB"], "GGpppfp"),
        (["SGB", "GGB", "GGG"], "Spf", ["SBB", "GGG", "GGG"], "Spf"),
        (["SGB", "GGB", "GGG"], "SpfG", ["SGB", "GGB", "GGG"], "SpfB"),
        (["SGG", "GBB", "GGG"], "Spppf", ["SBB", "GGG", "GGG"], "Spppf"),
    ],
)
def test_hidden_cards_change_no_pixel_unless_revealed(hands, moves, other_hands, other_moves):
    games = [table(each, max_rounds=1, render_mode="rgb_array") for each in (hands, other_hands)]
    play(games[0], moves)
    play(games[1], other_moves)
    assert np.array_equal(*(env.render("player_2") for env in games))
    assert not np.array_equal(*(env.render(reveal=True) for env in games))


def test_a_gif_for_one_seat_hides_the_same_cards():
    def gif(moves, seat):
        env = table(["GB", "GG"])
        play(env, moves)
        return make_gif(env.record(), Narrator(env.rules, env.agents, seat))

    assert gif("Gp", 1) == gif("Bp", 1)
    assert gif("Gp", 0) != gif("Bp", 0)


@pytest.mark.parametrize("open_deck", [False, True])
def test_cards_left_out_show_only_in_an_open_deck(open_deck):
    keywords = {"deck": (3, 2), "open_deck": open_deck, "render_mode": "rgb_array"}
    frames = [table(["GB", other], **keywords).render() for other in ("GG", "GB")]
    assert np.array_equal(*frames) != open_deck


def test_every_kind_has_its_own_shape_without_colour():
    def outline(card):
        grey = np.asarray(picture.sprite(card, 72, 96).convert("L"), int)[6:-6, 6:-6]
        return abs(grey - grey[2, 2]) > 20

    for first, second in itertools.combinations(FACES, 2):
        assert (outline(first) != outline(second)).mean() > 0.1, (first, second)


@pytest.mark.parametrize("column", [picture._PARTY, picture._STACK, picture._HAND])
def test_up_to_25_cards_fit_their_box_without_overlap(column):
    box = picture.Box(0, 0, column[1], 60)
    for count in range(1, 26):
        covered = np.zeros((box.height, box.width), int)
        places = picture.arrange(count, box)
        for left, top, width, height in places:
            covered[top : top + height, left : left + width] += 1
        assert (covered == 1).sum() == count * places[0].width * places[0].height
        assert places[0].width >= 13


def test_names_beyond_ascii_are_drawn():
    view = Narrator(gfbf_env.Rules(2), "ab", 0).view(started(num_players=2).snapshot())
    assert len({picture.draw_table(view, [name, "b"]).tobytes() for name in "ëÅЖЯλΩ"}) == 6


def test_the_last_of_25_cards_is_drawn():
    hand, frames = "G" * 15 + "B" * 7 + "RSX", []
    for stack in (hand, hand[:-2] + "XS"):
        position = {"hands": [hand, "", "", "", ""], "owner": 0}
        env = started(0, position, num_players=5, render_mode="rgb_array", **ALL_WILDS)
        play(env, stack)
        frames.append(env.render())
    assert not np.array_equal(*frames)


def test_the_window_follows_the_game_and_copies_leave_it_alone(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(gfbf_env.raw_env.metadata, "render_fps", 0)
    env, frames = (table(["GGB", "GGG"], render_mode=mode) for mode in ("human", "rgb_array"))

    def on_screen():
        return window.pygame.surfarray.array3d(env._window._window.get_surface()).swapaxes(0, 1)

    assert np.array_equal(on_screen(), frames.render())
    assert env.render("player_0") is None
    for game in (env, frames):
        play(game, "GBp")
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env.resample("player_1", 0)
    for twin in twins:
        play(twin, "f")
        assert twin._window is None
    assert np.array_equal(on_screen(), frames.render("player_0"))

    pygame = window.pygame
    pygame.event.post(pygame.event.Event(pygame.WINDOWCLOSE, window=env._window._window))
    assert play(env, "ff") == play(frames, "ff")
    assert env._window._window is None
    env.close()
    pygame.display.quit()


def test_a_window_with_no_display_warns_and_the_game_goes_on(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "no such driver")
    with pytest.warns(UserWarning, match="no display"):
        env = table(["GGB", "GGG"], render_mode="human")
    assert play(env, "Gp")["to_act"] == 1


def test_a_gif_has_a_frame_for_each_move_and_flip():
    env = table(["GGB", "GB"], ["", "GGG"])
    play(env, "GB p f")
    record = env.record()
    narrator = Narrator(record.rules, record.players, None)
    with Image.open(io.BytesIO(make_gif(record, narrator))) as gif:
        frames = [np.asarray(each.convert("RGB"), int) for each in ImageSequence.Iterator(gif)]
    *_, last = narrator.events(record)
    drawn = np.asarray(picture.draw_table(last.after, narrator.names, last.text))
    assert len(frames) == 1 + 4 + 1
    assert abs(frames[-1] - drawn).max() < 64
