"""Planning a sweep and summing it up. Nothing here trains or starts Ray."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from paths import ROOT

from gfbf_env import Rules, evaluate, sweep
from gfbf_env.bots.champion import FOLDER
from gfbf_env.cli.main import main
from gfbf_env.sweeps.folders import RESULT_FILES, list_jobs, write_plan
from gfbf_env.sweeps.plans import make_plan, parse_axes
from gfbf_env.sweeps.results import collect, estimate, write_results

SAMPLE = ROOT / "tests" / "formats" / "sweep-v1.toml"
SAMPLE_FOLDER = SAMPLE.with_suffix("")


@pytest.fixture(autouse=True)
def no_ray(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def finished():
    return Path(shutil.copytree(SAMPLE_FOLDER, "sweep-v1"))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def pretend_finished(folder, plan, returns):
    write_plan(folder, plan)
    jobs = list_jobs(folder, plan)
    for job, value in zip(jobs, returns, strict=True):
        job.folder.mkdir(parents=True)
        (job.folder / "score.json").write_text(json.dumps({"mean_return": value, "win_rate": 0.5}))
    return jobs


def test_a_file_crosses_its_variants_with_its_grid():
    plan = make_plan(SAMPLE)
    assert plan.seeds == [3, 5]
    assert {name: (c.algorithm, c.hidden, c.scores) for name, c in plan.variants.items()} == {
        "ours hidden=[8]": ("ppo", [8], 1),
        "ours hidden=[16]": ("ppo", [16], 1),
        "maskable hidden=[8]": ("maskable_ppo", [8], 0),
        "maskable hidden=[16]": ("maskable_ppo", [16], 0),
    }
    assert {(c.rules, c.moves, c.threads) for c in plan.variants.values()} == {(Rules(3), 512, 1)}


def test_arguments_win_over_the_file():
    fixed = {"hidden": [4], "scores": 2, "threads": 2, "seed": 10}
    plan = make_plan(SAMPLE, seeds=2, vary={"games": np.array([32, 48])}, overrides=fixed)
    assert plan.seeds == [10, 11]
    assert [config.games for config in plan.variants.values()] == [32, 48, 32, 48]
    assert all((c.hidden, c.scores, c.threads) == ([4], 2, 2) for c in plan.variants.values())


def test_a_base_is_found_beside_the_file_and_keeps_its_other_rules():
    Path("study").mkdir()
    Path("study/base.toml").write_text("[rules]\nnum_players = 2")
    Path("study/sweep.toml").write_text('base = "base.toml"\n[grid.rules]\nmax_stack = ["none", 2]')
    rules = [config.rules for config in make_plan("study/sweep.toml").variants.values()]
    assert rules == [Rules(2), Rules(2, max_stack=2)]


def test_the_example_and_the_manual_are_valid():
    manual = (ROOT / "docs" / "sweeps.md").read_text(encoding="utf-8")
    Path("manual.toml").write_text(manual.split("```toml\n")[1].split("```")[0])
    plan = make_plan(ROOT / "configs" / "sweeps" / "learners.toml")
    assert len(list_jobs(Path(), plan)) == 12
    assert make_plan("manual.toml") == plan


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("key=1e-3,0.5", [0.001, 0.5]),
        ("key=[1, 2]", [1, 2]),
        ("key=[8,8],[16]", [[8, 8], [16]]),
        ("key = table, counts", ["table", "counts"]),
        ("key=[none,2]", ["none", 2]),
    ],
)
def test_values_to_vary_are_toml_or_bare_strings(text, values):
    assert parse_axes([text, text]) == {"key": values * 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed = 3", "Did you mean 'seeds'"),
        ("moves = 3", r"go under \[set\]"),
        ("seeds = 0", "count of seeds"),
        ("seeds = true", "a count or a list"),
        ("seeds = [1, 1]", "seed 1 is listed more than once"),
        ("seeds = [1, -1]", "each seed"),
        ("seeds = [1, 2]\n[set]\nseed = 4", "cannot go with a list"),
        ("grid = 3", "grid must be a table"),
        ("[grid]\nclip = 0.1", "give a list"),
        ("[grid]\nclip = []", "give a list"),
        ("[grid]\nclip = [0.1, 0.1]", "twice"),
        ("[grid]\nclip = [1, 1.0]", "the same settings"),
        ("[grid]\nclip = [0.1, -1]", "variant 'clip=-1'.*greater than 0"),
        ("[grid]\nclp = [0.1]", "nearest valid one is 'clip'"),
        ("[grid]\nseed = [1, 2]", "--seeds"),
        ("[grid]\nclip = [0.1]\n[variants.a]\nclip = 0.3", "'a' sets 'clip', which is varied"),
        ("[variants.a]\nseed = 1", "sets a seed"),
        ("[variants.a]\nbase = 'sb4'", "Did you mean 'sb3'"),
        ("[variants.a]\nbase = 3", "`base` must name"),
        ("[variants]\na = 3", "variant 'a' must be a table"),
        ("seeds = 501\n[grid]\nclip = [0.1, 0.2]", "1,002 runs, and the limit is 1,000"),
        ("format_version = 2", "Upgrade gfbf_env"),
    ],
)
def test_a_bad_sweep_file_is_refused_before_anything_is_written(text, cause):
    Path("sweep.toml").write_text(f'base = "quick"\n{text}')
    with pytest.raises(ValueError, match=cause):
        sweep("sweep.toml", "out")
    assert not Path("out").exists()


def test_an_empty_file_is_not_taken_for_the_defaults():
    Path("sweep.toml").touch()
    with pytest.raises(ValueError, match="has no settings"):
        sweep("sweep.toml")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("quik", "Did you mean 'quick'"),
        ("--seeds many", "--seeds takes"),
        ("--vary clip", "--vary takes"),
        ("--vary clip=0.1,0.2 --set clip=0.3", "both set and varied"),
        ("--vary rules.hand_size=3,20 --players 5", "too few cards"),
        ("--resume", "needs --out"),
        ("--cores 0", "cores must be"),
        ("--cores 1 --address auto", "cannot go with --address"),
        ("quick", "gfbf_env[sweep]"),
    ],
)
def test_a_mistake_gets_one_line(capsys, arguments, cause):
    assert main(["sweep", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not Path("runs").exists()


def test_the_interval_is_students_t():
    # The standard error is 0.1 / sqrt(3), and t is 4.303 for two degrees of freedom.
    found = estimate([0.1, 0.2, 0.3])
    assert (found.mean, *found.interval) == pytest.approx((0.2, -0.04841, 0.44841), abs=1e-5)
    assert estimate([0.4]).interval is None


def test_a_failed_run_is_named_and_left_out_of_the_means():
    plan, out = make_plan("quick", 3, {"clip": [0.1, 0.3]}), Path("out")
    jobs = pretend_finished(out, plan, [0.1, 0.5, 0.2, 0.9, 0.3, 0.7])
    result = collect(out, jobs, {jobs[3].folder: "=no memory"})
    write_results(result)
    assert [(run.variant, run.seed) for run in result.failed] == [("clip=0.3", 1)]
    assert read_csv(out / "runs.csv")[3]["error"] == "'=no memory"
    rows = [row for row in read_csv(out / "summary.csv") if row["figure"] == "mean_return"]
    assert [row["seeds"] for row in rows] == ["3", "2"]
    assert [float(row["mean"]) for row in rows] == pytest.approx([0.2, 0.6])


def test_a_failed_run_makes_the_command_fail_after_its_table(finished, capsys):
    (finished / "variants/1-ours-hidden-8/seed-3/bot.onnx").write_text("damaged")
    assert main(["sweep", str(SAMPLE), "--out", str(finished), "--resume"]) == 1
    assert "7 of 8 runs finished" in capsys.readouterr().out


def test_a_name_stays_text_and_inside_the_folder(capsys):
    Path("sweep.toml").write_text('base = "quick"\nseeds = 1\n[variants."=/../[red]\\u001b[2J"]')
    (job,) = pretend_finished(Path("out"), make_plan("sweep.toml"), [0.25])
    assert job.folder == Path("out/variants/1-red-2J/seed-0")
    assert main(["sweep", "sweep.toml", "--out", "out", "--resume"]) == 0
    assert r"=/../[red]\x1b[2J" in capsys.readouterr().out
    assert read_csv(Path("out/summary.csv"))[0]["variant"] == r"'=/../[red]\x1b[2J"


def test_a_version_1_folder_gives_its_saved_table_again(finished, capsys):
    for name in RESULT_FILES:
        (finished / name).unlink()
    assert main(["sweep", str(SAMPLE), "--out", str(finished), "--resume", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == json.loads((finished / "sweep.json").read_text())
    saved = json.loads((SAMPLE_FOLDER / "sweep.json").read_text())
    assert printed.keys() >= saved.keys()
    assert [run["figures"] for run in printed["runs"]] == [run["figures"] for run in saved["runs"]]
    assert "score/population" in printed["table"]["ours hidden=[8]"]
    for name in ("summary.csv", "runs.csv"):
        rows, old_rows = read_csv(finished / name), read_csv(SAMPLE_FOLDER / name)
        assert rows[0].keys() >= old_rows[0].keys()
        assert [row["variant"] for row in rows] == [row["variant"] for row in old_rows]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"resume": False}, "already holds a sweep"),
        ({"overrides": {"moves": 1024}}, "differs in moves"),
        ({"vary": {"hidden": [[8]]}}, "its variants are"),
        ({"seeds": [3, 4]}, "not drop any"),
    ],
)
def test_another_sweep_is_never_written_over(finished, options, cause):
    before = contents(finished)
    with pytest.raises((ValueError, FileExistsError), match=cause):
        sweep(SAMPLE, finished, **{"resume": True} | options)
    assert contents(finished) == before


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("bot.onnx", "", "holds a training run"),
        ("runs.csv", "mine", "already holds runs.csv"),
        ("plan.json", "[", "damaged"),
        ("plan.json", '{"format_version": 1, "variants": 3}', "damaged"),
        ("plan.json", '{"format_version": 2}', "Upgrade gfbf_env"),
    ],
)
def test_a_folder_with_other_files_is_left_alone(name, text, cause):
    Path(name).write_text(text)
    with pytest.raises((ValueError, FileExistsError), match=cause):
        sweep("quick", ".", resume=True)
    assert contents(Path()) == {Path(name): text.encode()}


def test_a_runs_figure_is_that_of_the_bot_and_config_in_its_folder():
    options = {"seeds": 1, "overrides": {"eval_games": 40}}
    (job,) = pretend_finished(Path("out"), make_plan("quick", **options), [9.0])
    bot = shutil.copy(FOLDER / "champion-v1-4p.onnx", job.folder / "bot.onnx")
    (job.folder / "config.toml").write_text(job.config.to_toml())
    (run,) = sweep("quick", "out", resume=True, **options).runs
    assert run.figures["mean_return"] == evaluate(bot, games=40).mean_return

    longer = job.config.model_copy(update={"moves": 2 * job.config.moves})
    (job.folder / "config.toml").write_text(longer.to_toml())
    with pytest.raises(ValueError, match="holds another run, which differs in moves"):
        sweep("quick", "out", resume=True, **options)


@pytest.mark.filterwarnings("always:found no sweep")
def test_resuming_says_when_it_found_no_sweep(finished, capsys):
    assert main(["sweep", str(SAMPLE), "--out", str(finished), "--resume"]) == 0
    assert capsys.readouterr().err == ""
    main(["sweep", str(SAMPLE), "--out", "mistyped", "--resume"])
    assert "warning: found no sweep to resume in mistyped" in capsys.readouterr().err
