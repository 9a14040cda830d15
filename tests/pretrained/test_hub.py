"""`tenon data fetch MODEL` against a hub on loopback, with huggingface_hub on the same cache."""

import json
import os
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pytest
from mock_hub import MockHub

COMMAND = os.environ.get("TENON_COMMAND", Path(__file__).parents[2] / "build/bin/tenon")
NAME = MockHub.NAME
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
SMALL = {
    "config.json": b'{"model_type": "bert"}',
    "tokenizer.json": b"{}",
    "modules.json": b'[{"path": ""}, {"path": "1_Pooling"}, {"path": "2_Normalize"}]',
    "1_Pooling/config.json": b'{"pooling_mode_mean_tokens": true}',
}
WHOLE = SMALL | {WEIGHTS: random.Random(0).randbytes(100_000)}
UNWANTED = {"pytorch_model.bin": b"pickle", "modeling.py": b"code", "onnx/model.onnx": b"graph"}


def index_of(*shards):
    return json.dumps({"weight_map": {f"w{i}": shard for i, shard in enumerate(shards)}}).encode()


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.fixture
def hub():
    hub = MockHub()
    yield hub
    hub.stop()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / ".cache/huggingface/hub"


@pytest.fixture
def snapshots(cache):
    return cache / "models--acme--tiny/snapshots"


@pytest.fixture
def fetch(hub, tmp_path):
    """Gives all that the command printed. It sees none of the user's variables."""

    def run(name=NAME, fails=False, **variables):
        env = {key: value for key, value in os.environ.items() if key.endswith("SAN_OPTIONS")}
        env |= {"HOME": tmp_path, "HF_ENDPOINT": hub.hub.url + "/", **variables}
        done = subprocess.run(
            [COMMAND, "data", "fetch", name], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode > 0 if fails else done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return run


def test_only_what_is_needed_is_fetched_and_huggingface_hub_finds_it(hub, fetch, cache, snapshots):
    commit = hub.publish(WHOLE | UNWANTED)
    assert str(snapshots / commit) in fetch()
    assert files_in(snapshots / commit) == WHOLE
    assert len(hub.downloads()) == len(WHOLE)
    scan = huggingface_hub.scan_cache_dir(cache)
    (repo,) = scan.repos
    assert not scan.warnings
    assert (repo.repo_id, repo.nb_files, repo.refs["main"].commit_hash) == (NAME, 5, commit)
    path = huggingface_hub.hf_hub_download(NAME, WEIGHTS, cache_dir=cache, local_files_only=True)
    assert os.readlink(path) == f"../../blobs/{hub.commits[commit][WEIGHTS]}"
    absent = huggingface_hub.try_to_load_from_cache(NAME, "generation_config.json", cache)
    assert absent is huggingface_hub._CACHED_NO_EXIST


def test_a_list_of_tokens_is_fetched_only_in_place_of_a_tokenizer(hub, fetch, snapshots):
    files = WHOLE | {"vocab.txt": b"[PAD]"}
    commit = hub.publish(files)
    fetch()
    assert files_in(snapshots / commit) == WHOLE
    del files["tokenizer.json"]
    commit = hub.publish(files)
    fetch()
    assert files_in(snapshots / commit) == files


def test_files_that_huggingface_hub_fetched_are_used(hub, fetch, cache, snapshots):
    commit = hub.publish(WHOLE)
    for name in ("config.json", WEIGHTS):
        huggingface_hub.hf_hub_download(
            NAME, name, cache_dir=cache, endpoint=hub.hub.url, token=False
        )
    assert "whether acme/tiny has a modules.json" in fetch(TENON_OFFLINE="1")
    fetch()
    assert files_in(snapshots / commit) == WHOLE
    assert len(hub.downloads()) == len(WHOLE)
    assert "modules.json" not in fetch(TENON_OFFLINE="1")


def test_a_new_commit_costs_only_its_changes_and_a_cached_one_no_request(hub, fetch, snapshots):
    old = hub.publish(WHOLE)
    fetch()
    changed = WHOLE | {"tokenizer.json": b"[]"}
    new = hub.publish(changed)
    assert new in fetch()
    assert files_in(snapshots / new) == changed
    assert len(hub.downloads()) == len(WHOLE) + 1
    hub.hub.requests.clear()
    assert old in fetch(f"{NAME}@{old}")
    assert hub.hub.requests == []


def test_revisions_shards_and_names_without_an_owner(hub, fetch, cache):
    shards = {"a.safetensors": b"first", "b.safetensors": b"second"}
    files = SMALL | shards | {INDEX: index_of(*shards, *shards)}
    commit = hub.publish(files, ref="refs/pr/1")
    fetch("tiny@refs/pr/1")
    assert files_in(cache / "models--tiny/snapshots" / commit) == files
    assert (cache / "models--tiny/refs/refs/pr/1").read_text() == commit
    assert "has no revision 'v9'" in fetch(f"{NAME}@v9", fails=True)
    assert "Check the name" in fetch("acme/other", fails=True)


@pytest.mark.parametrize("variable", ["TENON_OFFLINE", "HF_HUB_OFFLINE"])
def test_offline_makes_no_request(hub, fetch, variable):
    commit = hub.publish(WHOLE)
    refusal = fetch(fails=True, **{variable: "1"})
    assert variable in refusal
    assert f"`tenon data fetch {NAME}`" in refusal
    assert hub.hub.requests == []
    fetch()
    hub.hub.requests.clear()
    assert commit in fetch(**{variable: "1"})
    assert hub.hub.requests == []


def test_the_advice_for_a_name_without_an_owner_works(hub, fetch):
    commit = hub.publish(WHOLE)
    advice = fetch("tiny@main", fails=True, TENON_OFFLINE="1").split("`")[1]
    assert commit in fetch(advice.removeprefix("tenon data fetch "))


def test_a_failing_hub_leaves_the_last_whole_commit(hub, fetch):
    hub.status = 503
    assert f"`tenon data fetch {NAME}`" in fetch(fails=True)
    hub.status = None
    old = hub.publish(WHOLE)
    fetch()
    new = hub.publish(WHOLE | {WEIGHTS: b"other weights, sent in part"})
    hub.cut_replies = 3
    printed = fetch()
    assert old in printed
    assert "using the cached" in printed
    assert f"{WEIGHTS} of {NAME} is not in" in fetch(f"{NAME}@{new}", True, TENON_OFFLINE="1")
    hub.cut_replies = 2
    assert new in fetch()
    hub.hub.stop()
    assert new in fetch()


@pytest.mark.parametrize("name", ["tokenizer.json", WEIGHTS])
def test_damaged_content_never_enters_the_cache(hub, fetch, cache, name):
    tag = hub.commits[hub.publish(WHOLE)][name]
    hub.blobs[tag] = hub.blobs[tag][::-1]
    assert "wrong checksum" in fetch(fails=True)
    assert hub.blobs[tag] not in files_in(cache).values()


@pytest.mark.parametrize("place", ["variable", "file"])
def test_the_token_reaches_the_hub_and_no_other_host(hub, fetch, tmp_path, place):
    hub.publish(WHOLE)
    hub.token = "made-up"
    assert "gated" in fetch(fails=True)
    (tmp_path / "token").write_text("made-up\n" if place == "file" else "stale")
    given = {"HF_TOKEN": "made-up"} if place == "variable" else {}
    assert "made-up" not in fetch(HF_HOME=tmp_path, **given)
    assert [token for _, _, token in hub.storage.requests] == [None]


def test_variables_move_the_cache(hub, fetch, tmp_path):
    hub.publish(WHOLE)
    variables = {}
    for name, folder in [
        ("XDG_CACHE_HOME", "huggingface/hub"),
        ("HF_HOME", "hub"),
        ("HF_HUB_CACHE", ""),
    ]:
        variables[name] = tmp_path / name
        assert str(tmp_path / name / folder / "models--acme--tiny") in fetch(**variables)


def test_a_pickle_is_named_and_not_fetched(hub, fetch, cache):
    hub.publish(SMALL | UNWANTED)
    assert "only as a pickle (pytorch_model.bin)" in fetch(fails=True)
    assert hub.storage.requests == []
    hub.publish(SMALL)
    assert "has neither" in fetch(fails=True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (INDEX, index_of("../../../../out.safetensors"), "not a plain path"),
        (INDEX, index_of("/out.safetensors"), "not a plain path"),
        (INDEX, index_of("a?b=.safetensors"), "not a plain path"),
        (INDEX, index_of("pytorch_model.bin"), "not a safetensors file"),
        (INDEX, index_of("absent.safetensors"), "which is not there"),
        (INDEX, index_of(*(f"{i}.safetensors" for i in range(1025))), "limit of 1024"),
        (INDEX, index_of(7), "not a text"),
        (INDEX, b"[" * 100_000 + b"]" * 100_000, "nest at most 64"),
        (INDEX, b"[]", "no weight_map"),
        (INDEX, b"<html>", "not JSON"),
        ("modules.json", b'[{"path": "../.."}]', "not a plain path"),
        ("modules.json", b"{}", "not a list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_listing_is_refused(hub, fetch, name, content, cause):
    hub.publish(SMALL | UNWANTED | {name: content})
    refusal = fetch(fails=True)
    assert f"{name} of {NAME}" in refusal
    assert cause in refusal
    assert hub.storage.requests == []


def test_the_hubs_own_words_form_no_path(hub, fetch, cache):
    commit = hub.publish(WHOLE)
    hub.commits[commit]["config.json"] = "../out"
    assert "without a hash" in fetch(fails=True)
    hub.commits[".."], hub.refs["main"] = hub.commits[commit], ".."
    assert "names no commit" in fetch(fails=True)
    assert files_in(cache) == {}


def test_simultaneous_jobs_fetch_each_file_once(hub, fetch, snapshots):
    commit = hub.publish(WHOLE)
    hub.delay = 0.3
    with ThreadPoolExecutor(4) as pool:
        assert all(commit in printed for printed in pool.map(fetch, [NAME] * 4))
    assert files_in(snapshots / commit) == WHOLE
    assert len(hub.downloads()) == len(WHOLE)
