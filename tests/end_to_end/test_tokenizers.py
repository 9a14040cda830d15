"""A tokenizer.json gives the ids that Hugging Face's library gives, or is refused by name."""

import csv
import json
import random

import numpy as np
import pytest
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from safetensors.numpy import load_file, save_file
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

RECIPE = """\
data = {{ source = "texts.csv", test = "texts.csv", tokenizer = "{file}", {data} }}
model.layers = {layers}
optimizer = {{ type = "sgd", lr = 0.1 }}
train = {{ epochs = 1, batch_size = 100, precision = "fp32" }}
"""
READER = '[{ type = "embedding", dim = 1 }, { type = "flatten" }, { type = "dense", units = 1 }]'
WORDS = """
    the The film films unfilmable I'm it's DON'T we'll 'd a ab aaa aaaa 7 2024 3.14 ½ ٣
    café cafe\u0301 Ångström İ ß ΟΔΟΣ ǅ ﬁn \uff21 ① Ⅻ a\u0301\u0323 a\u20dd का й
    中文 日本語 かが \uff76\uff9e 한국어 \u1112\u1161 \U00020000 \U0002b820 ไทย عربي
    😀 👍🏽 👩\u200d👧 🇫🇷 ❤\ufe0f
    . , ... -- - ! $ _ " ¿ — … “ 。 € <br/> [MASK] [mask] <s> <s>> [SEP] New
"""
SPACES = "  \t\n\x0b\x0c\x85\xa0\u1680\u2003\u2028\u202f\u3000"
UNSEEN = "\x1c\x7f\xad\u180e\u200b\ufeff\ufffd\ue000"
PIECES = [*WORDS.split(), *SPACES, *UNSEEN, "  ", "\n\n", "x" * 101]
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
SPECIAL = ["[UNK]", "[CLS]", "[SEP]"]
TEMPLATE = processors.TemplateProcessing(
    "[CLS] [CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
)


def awkward_texts(seed, count=300):
    draw = random.Random(seed)
    texts = (
        "".join(piece + draw.choice(["", " "]) for piece in draw.choices(PIECES, k=length % 20))
        for length in range(count)
    )
    return [*PIECES, *texts]


def trained(tokenizer, trainer, **parts):
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.train_from_iterator(awkward_texts(0), trainer)
    return tokenizer


def word_piece(**parts):
    trainer = trainers.WordPieceTrainer(vocab_size=300, special_tokens=SPECIAL, show_progress=False)
    parts = {"pre_tokenizer": pre.BertPreTokenizer()} | parts
    return trained(Tokenizer(models.WordPiece()), trainer, **parts)


def byte_pairs(*splits, prefix=False, regex=True, model=None, **parts):
    """It is trained on whole texts, so that a missed split gives another token."""
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=SPECIAL, show_progress=False)
    whole = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer = trained(Tokenizer(models.BPE(**model or {})), trainer, pre_tokenizer=whole, **parts)
    last = pre.ByteLevel(add_prefix_space=prefix, use_regex=regex)
    tokenizer.pre_tokenizer = pre.Sequence([*splits, last])
    return tokenizer


def with_added_tokens(tokenizer):
    tokenizer.add_tokens(
        [
            AddedToken("[MASK]", lstrip=True, normalized=False),
            AddedToken("<s>", rstrip=True, normalized=False),
            AddedToken("<s>>", normalized=False),
            AddedToken("film", single_word=True),
            AddedToken("New", lstrip=True, rstrip=True),
            AddedToken("Ångström"),
        ]
    )
    return tokenizer


def without_some_bytes(**model):
    file = json.loads(byte_pairs(model=model).to_str())
    spelling = file["model"]
    spelling["vocab"] = {k.replace("a", "☃"): id for k, id in spelling["vocab"].items()}
    spelling["merges"] = [" ".join(m) for m in spelling["merges"] if "a" not in "".join(m)]
    return Tokenizer.from_str(json.dumps(file))


TOKENIZERS = {
    "uncased": lambda: word_piece(normalizer=norm.BertNormalizer(), post_processor=TEMPLATE),
    "cased": lambda: word_piece(
        normalizer=norm.BertNormalizer(clean_text=False, lowercase=False),
        post_processor=processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1)),
    ),
    "whitespace": lambda: word_piece(pre_tokenizer=pre.Whitespace()),
    "punctuation": lambda: word_piece(
        pre_tokenizer=pre.Sequence([pre.WhitespaceSplit(), pre.Punctuation("contiguous")])
    ),
    "added words": lambda: with_added_tokens(word_piece(normalizer=norm.BertNormalizer())),
    "gpt2": lambda: byte_pairs(post_processor=processors.ByteLevel()),
    "roberta": lambda: with_added_tokens(
        byte_pairs(
            prefix=True, post_processor=processors.RobertaProcessing(("[SEP]", 2), ("[CLS]", 1))
        )
    ),
    "smollm": lambda: byte_pairs(pre.Digits(individual_digits=True)),
    "numbers": lambda: byte_pairs(pre.Digits(), prefix=True, regex=False),
    "llama3": lambda: byte_pairs(
        pre.Split(Regex(LLAMA_3), "isolated"),
        regex=False,
        model={"ignore_merges": True},
        post_processor=processors.Sequence([processors.ByteLevel(), TEMPLATE]),
    ),
    "literal": lambda: byte_pairs(pre.Split(".", "removed"), regex=False),
    "lost bytes": without_some_bytes,
    "unknown bytes": lambda: without_some_bytes(unk_token="[UNK]"),
    "fused bytes": lambda: without_some_bytes(unk_token="[UNK]", fuse_unk=True),
    "nfc": lambda: byte_pairs(normalizer=norm.Sequence([norm.NFC(), norm.Strip()])),
    "nfkc": lambda: byte_pairs(normalizer=norm.Sequence([norm.NFKC(), norm.Lowercase()])),
    "nfd": lambda: byte_pairs(normalizer=norm.NFD()),
    "nfkd": lambda: byte_pairs(normalizer=norm.Sequence([norm.NFKD(), norm.StripAccents()])),
}


def write_table(tenon, rows):
    with open(tenon.folder / "texts.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def train(tenon, data, layers=READER, more="loss.type = 'mse'", **options):
    file = "vocab.txt" if (tenon.folder / "vocab.txt").exists() else "tokenizer.json"
    recipe = RECIPE.format(file=file, data=data, layers=layers)
    (tenon.folder / "own.toml").write_text(recipe + more)
    return tenon.train("own.toml", "--out", "run", "--overwrite", **options)


def check_ids(tenon, tokenizer, length=400, direction="right"):
    """Reads the ids off an embedding whose row i holds i + 1, and which gives 0 for padding."""
    texts = awkward_texts(1)
    # A blank last field counts as absent, so the label comes last.
    write_table(tenon, [("text", "label"), *((text, 0) for text in texts)])
    tokenizer.no_padding()
    tokenizer.enable_truncation(length, direction=direction)
    if not (tenon.folder / "tokenizer.json").exists():
        tokenizer.save(str(tenon.folder / "tokenizer.json"))
    train(tenon, f"task = 'regression', length = {length}")
    weights = load_file(tenon.folder / "run/model.safetensors")
    weights["0.weight"] = 1 + np.arange(tokenizer.get_vocab_size(), dtype=np.float32)[:, None]
    save_file(weights, tenon.folder / "run/model.safetensors")
    tenon("embed", "run", "texts.csv", "--out", "ids.npy", "--device", "cpu")
    for text, row in zip(texts, np.load(tenon.folder / "ids.npy").astype(int) - 1, strict=True):
        assert row[row >= 0].tolist() == tokenizer.encode(text).ids, ascii(text)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_ids_equal_the_librarys(tenon, name):
    check_ids(tenon, TOKENIZERS[name]())


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_each_way_to_split(tenon, behavior, invert):
    check_ids(tenon, byte_pairs(pre.Split(Regex(r"[\sa.]"), behavior, invert), regex=False))


@pytest.mark.parametrize("direction", ["left", "right"])
def test_a_cut_text_keeps_its_marks(tenon, direction):
    check_ids(tenon, with_added_tokens(TOKENIZERS["uncased"]()), 9, direction)


def write_settings(tenon, kind, **settings):
    settings = {"tokenizer_class": kind} | settings
    (tenon.folder / "tokenizer_config.json").write_text(json.dumps(settings))


def check_ids_of_transformers(tenon):
    loaded = transformers.AutoTokenizer.from_pretrained(tenon.folder)
    check_ids(tenon, loaded.backend_tokenizer, 12, loaded.truncation_side)


def bert():
    ends = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer = word_piece(normalizer=norm.BertNormalizer(), post_processor=ends)
    tokenizer.add_special_tokens(["[PAD]", "[MASK]"])
    return tokenizer


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("BertTokenizer", {"do_lower_case": False, "truncation_side": "left"}),
        ("BertTokenizer", {"strip_accents": False, "tokenize_chinese_chars": False}),
        ("PreTrainedTokenizerFast", {"do_lower_case": False}),
        ("GPT2Tokenizer", {"add_prefix_space": True}),
        ("PreTrainedTokenizerFast", {"add_prefix_space": True}),
    ],
)
def test_settings_beside_the_file_count_as_in_transformers(tenon, kind, settings):
    tokenizer = bert()
    if "add_prefix_space" in settings:
        tokenizer = byte_pairs()
        tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False)
        tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.save(str(tenon.folder / "tokenizer.json"))
    write_settings(tenon, kind, **settings)
    check_ids_of_transformers(tenon)


def write_token_list(tenon):
    vocabulary = bert().get_vocab()
    lines = "".join(token + "\n" for token in sorted(vocabulary, key=vocabulary.get))
    (tenon.folder / "vocab.txt").write_text(lines, encoding="utf-8")


@pytest.mark.parametrize("settings", [{}, {"do_lower_case": False}])
def test_berts_list_of_tokens_stands_in_for_the_file(tenon, settings):
    write_token_list(tenon)
    write_settings(tenon, "BertTokenizer", **settings)
    check_ids_of_transformers(tenon)


@pytest.mark.parametrize(
    ("kind", "added", "cause"),
    [("BertJapaneseTokenizer", {}, "BertJapanese"), ("BertTokenizer", {"new": 400}, "'new'")],
)
def test_a_list_of_tokens_that_is_not_the_whole_tokenizer_is_refused(tenon, kind, added, cause):
    write_token_list(tenon)
    write_settings(tenon, kind)
    (tenon.folder / "added_tokens.json").write_text(json.dumps(added))
    write_table(tenon, [("text", "label"), ("a", 0)])
    train(tenon, "task = 'regression'", status=2).says("vocab.txt: ", cause)


def test_the_published_file_of_minilm(tenon):
    try:
        path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json")
    except LocalEntryNotFoundError:
        pytest.skip("the hub cannot be reached")
    (tenon.folder / "tokenizer.json").symlink_to(path)
    check_ids(tenon, Tokenizer.from_file(path))


@pytest.mark.parametrize(
    "privacy", ["", "privacy = { noise_multiplier = 1, max_grad_norm = 1, rows = 300 }"]
)
def test_a_language_model_is_scored_on_the_completions_alone(tenon, privacy):
    tokenizer, length, end = TOKENIZERS["gpt2"](), 24, 2
    tokenizer.save(str(tenon.folder / "tokenizer.json"))
    pairs = [(a, b + ".") for a, b in zip(awkward_texts(1), awkward_texts(2), strict=True)]
    write_table(tenon, [("text", "answer"), *pairs])
    data = f"task = 'language', completion = 'answer', length = {length}, end_token = {end}"
    train(tenon, data, f"[{{ type = 'embedding', dim = {tokenizer.get_vocab_size()} }}]", privacy)

    logits = load_file(tenon.folder / "run/model.safetensors")["0.weight"].astype(float)
    surprise = np.log(np.exp(logits).sum(axis=1, keepdims=True)) - logits
    losses = []
    for pair in pairs:
        prompt, answer = (tokenizer.encode(text).ids for text in pair)
        ids = [*prompt, *answer, end][:length]
        if terms := [surprise[ids[t - 1], ids[t]] for t in range(max(1, len(prompt)), len(ids))]:
            losses.append(terms)
    scores = tenon("eval", "run", "--test", "texts.csv", "--device", "cpu", "--json").json
    assert scores["test_samples"] == len(losses) < len(pairs)
    assert scores["test_loss"] == pytest.approx(np.concatenate(losses).mean(), rel=1e-5)


def split_by(pattern):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, BYTES]}}


def with_model(**keys):
    return {"model": SMALLEST["model"] | keys}


BYTES = {"type": "ByteLevel", "add_prefix_space": False}
SMALLEST = {"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}, "pre_tokenizer": BYTES}
REFUSED = {
    "in 'model', the type 'Unigram' is not supported": with_model(type="Unigram"),
    "'byte_fallback' is not": with_model(byte_fallback=True),
    "'dropout' is not": with_model(dropout=0.1),
    "'end_of_word_suffix' is not": with_model(end_of_word_suffix="</w>"),
    "token 'aa' is not in 'vocab'": with_model(merges=["a a"]),
    "an id must be a whole number": with_model(vocab={"a": 2**40}),
    "over the limit of 4096 bytes": with_model(vocab={"a" * 4097: 0}),
    "in 'normalizer', the type 'Precompiled'": {"normalizer": {"type": "Precompiled"}},
    "in 'normalizer', key 'strip_left'": {"normalizer": {"type": "Strip"}},
    "in 'pre_tokenizer', the type 'Metaspace'": {"pre_tokenizer": {"type": "Metaspace"}},
    "BPE without 'ByteLevel'": {"pre_tokenizer": None},
    "in 'post_processor', the type 'Other'": {"post_processor": {"type": "Other"}},
    "the strategy 'OnlySecond'": {"truncation": {"strategy": "OnlySecond"}},
    r"'\w' in a pattern": split_by(r"\w+"),
    "can match an empty text": split_by("a*"),
    "the pattern is wrong": split_by("(a"),
    "at most 64 levels": {"decoder": json.loads("[" * 70 + "]" * 70)},
    "over the limit of 33554432": {"decoder": " " * 2**25},
    "has no 'model'": {"model": None},
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_supported_is_named(tenon, cause):
    (tenon.folder / "tokenizer.json").write_text(json.dumps(SMALLEST | REFUSED[cause]))
    write_table(tenon, [("text", "label"), ("a", 0)])
    train(tenon, "task = 'regression'", status=2).says("tokenizer.json: ", cause)
