import pytest

from stereoline import StereolineError
from stereoline.configuration import build_steps


def methods(settings=None, config=None, preset=None):
    return {step.name: step.method for step in build_steps(preset, config, settings or {})}


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_settings_overrule_the_file_which_overrules_the_preset(tmp_path, encode):
    config = tmp_path / "mine.toml"
    config.write_bytes(encode('preset = "census" # é\n[penalty]\np1 = 5\np2 = 50\n[sgm]\npaths = 8\n'))
    built = methods({"penalty": {"p2": 60}}, config)
    assert (built["penalty"].p1, built["penalty"].p2, built["sgm"].paths, built["cost"].method) == (5, 60, 8, "census")


def test_default_penalties_follow_the_cost_and_always_fit_a_byte():
    assert methods({"cost.method": "zncc"})["penalty"].p2 < 1
    assert methods({"cost.window": "11x11", "cost.sparse": False, "penalty.method": "dynamic"})["penalty"].p2 == 127


def test_another_method_forgets_the_parameters_of_the_old_one(tmp_path):
    (tmp_path / "mine.toml").write_text('[cost]\nmethod = "census"\nsparse = false')
    assert methods({"cost.method": "zncc"}, tmp_path / "mine.toml")["cost"].method == "zncc"


def test_a_stage_may_recur_and_each_step_reads_the_latest():
    names = ["rectify", "cost", "penalty", "coarse.sgm", "sgm", "refine"]
    *_, coarse, fine, refine, _ = build_steps(None, None, {"steps": names, "coarse.sgm.paths": 8})
    assert (coarse.method.paths, fine.method.paths, refine.inputs["regulariser"].name) == (8, 4, "sgm")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty.p22": 1}, "did you mean 'penalty.p2'"),
        ({"penality.p2": 1}, "did you mean 'penalty'"),
        ({"p2": 1}, "give STAGE.KEY"),
        ({"sgm.p2": 1}, "did you mean 'penalty.p2'"),
        ({"penalty.p2": True}, "no switch"),
        ({"cost.window": 5}, "WIDTHxHEIGHT"),
        ({"cost.method": "sensus"}, "did you mean 'census'"),
        ({"cost.window": "4x4"}, "odd"),
        ({"sgm.paths": 5}, "4 or 8"),
        ({"penalty.p1": -1}, "greater than or equal to 0"),
        ({"penalty.p1": float("nan")}, "finite"),
        ({"penalty.p2": 128}, "overflow.*sgm.form=float32"),
        ({"cost.method": "zncc", "penalty.p2": 60}, "overflow"),
        ({"penalty.method": "dynamic", "penalty.p2": 1}, "p1 <= p2"),
        ({"steps": ["rectify", "cost", "sgm"]}, "needs a penalty step"),
        ({"steps": "cost"}, "list each name once"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(StereolineError, match=message):
        methods(settings)


def test_float_paths_take_large_penalties():
    assert methods({"penalty.p2": 1000, "sgm.form": "float32"})["penalty"].p2 == 1000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[cost", "not valid TOML"),
        ("a=1".encode("utf-16"), "save it as UTF-8"),
        (b"format = 2", "upgrade"),
        (b'preset = "x"', "preset"),
    ],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(StereolineError, match=message):
        methods(config=tmp_path / "bad.toml")
