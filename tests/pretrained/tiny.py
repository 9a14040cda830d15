"""Tiny random checkpoints that transformers writes, with samples and that library's answers."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tenon
import tokenizers
import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

VOCABULARY, LENGTH, CLASSES, SIDE = 40, 9, 3, 12
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.25]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
WORDS = {"vocab_size": VOCABULARY, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
TEXT = SIZES | WORDS | {"intermediate_size": 24, "max_position_embeddings": 20}
LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 50.0,
    "factor": 4.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 3.0,
    "original_max_position_embeddings": 16,
}
GPT2 = WORDS | {"n_embd": 16, "n_layer": 2, "n_head": 4, "n_positions": 20}
DISTILBERT = {"dim": 16, "n_layers": 2, "n_heads": 4, "hidden_dim": 24}

# The family, the task and the settings.
CASES = {
    "bert": ("bert", "classify", TEXT),
    "roberta": ("roberta", "classify", TEXT),
    "distilbert": ("distilbert", "classify", WORDS | DISTILBERT | {"max_position_embeddings": 20}),
    "vit": (
        "vit",
        "classify",
        SIZES | {"intermediate_size": 24, "image_size": SIDE, "patch_size": 4},
    ),
    "dinov2": ("dinov2", "classify", SIZES | {"image_size": 20, "patch_size": 4}),
    "gpt2": ("gpt2", "classify", GPT2),
    "gpt2-language": ("gpt2", "language", GPT2),
    "llama": ("llama", "classify", TEXT | {"head_dim": 8, "rope_parameters": LLAMA_3}),
    "llama-language": ("llama", "language", TEXT | {"num_key_value_heads": 2}),
    "llama-tied": (
        "llama",
        "language",
        TEXT | {"num_key_value_heads": 1, "tie_word_embeddings": True},
    ),
}


@dataclass
class Case:
    folder: Path
    task: str
    model: torch.nn.Module

    @property
    def takes_images(self):
        return self.model.main_input_name == "pixel_values"

    def samples(self, rows=6, seed=0):
        """Inputs and targets as Tenon takes them: texts of several lengths end in -1."""
        random = np.random.default_rng(seed)
        labels = np.arange(rows) % CLASSES
        if self.takes_images:
            return random.integers(0, 256, (rows, 3, SIDE, SIDE), dtype=np.uint8), labels
        tokens = random.integers(3, VOCABULARY, (rows, LENGTH))
        for row in range(rows):
            tokens[row, LENGTH - row % (LENGTH - 1) :] = -1
        if self.task == "language":
            labels = np.pad(tokens[:, 1:], ((0, 0), (0, 1)), constant_values=-1)
        return tokens, labels

    def arguments(self, inputs):
        inputs = torch.from_numpy(inputs)
        if self.takes_images:
            mean, std = (torch.tensor(one).view(3, 1, 1) for one in (MEAN, STD))
            return {"pixel_values": ((inputs / 255 - mean) / std).to(self.model.dtype)}
        return {"input_ids": inputs.where(inputs >= 0, 1), "attention_mask": (inputs >= 0).long()}

    def logits(self, inputs, model=None):
        return (model or self.model)(**self.arguments(inputs)).logits

    def losses(self, inputs, targets, model=None):
        """One for each sample."""
        logits, targets = self.logits(inputs, model), torch.from_numpy(targets)
        if self.task != "language":
            return torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        each = torch.nn.functional.cross_entropy(
            logits.transpose(1, 2), targets, reduction="none", ignore_index=-1
        )
        return each.sum(1) / (targets >= 0).sum(1)

    def train(self, inputs, targets, *, model=None, recipe=None, **keywords):
        """One step of plain SGD on all the rows, unless `recipe` has other tables."""
        own = {"pretrained": str(self.folder), "task": self.task, "dropout": 0.0}
        if self.task == "classify":
            own["outputs"] = CLASSES
        tables = {
            "model": own | (model or {}),
            "optimizer": {"type": "sgd", "lr": 1.0},
            "train": {"epochs": 1, "batch_size": len(inputs), "precision": "fp32"},
        }
        keywords = {"test_inputs": inputs, "test_targets": targets, "device": "cpu"} | keywords
        return tenon.train(tables | (recipe or {}), inputs, targets, **keywords)

    def exported(self, trained, folder):
        """A model of Tenon's, as transformers loads it. Nothing may be missing or left over."""
        trained.export(folder, format="transformers")
        model, faults = type(self.model).from_pretrained(folder, output_loading_info=True)
        assert not any(faults.values()), faults
        return model.eval()


def write_tokenizer(folder):
    """Its words are w3 to w39, whose ids are those numbers."""
    words = {"[UNK]": 0, "[PAD]": 1, "[END]": 2} | {f"w{i}": i for i in range(3, VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(words))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))


def as_texts(tokens):
    return [" ".join(f"w{token}" for token in row if token >= 0) for row in tokens]


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def make(name, folder, *, auto=None, dtype=torch.float32, shard="1GB", sizes=None, spread=0.2):
    family, task, settings = CASES[name]
    settings = settings | (sizes or {})
    config = transformers.AutoConfig.for_model(family, **settings, num_labels=CLASSES)
    if task == "language":
        auto = auto or transformers.AutoModelForCausalLM
    elif "image_size" in settings:
        auto = auto or transformers.AutoModelForImageClassification
    torch.manual_seed(0)
    model = (auto or transformers.AutoModelForSequenceClassification).from_config(config)
    with torch.no_grad():
        # Biases and norms start as zeros and ones, which would hide a mix-up.
        for parameter in model.parameters():
            parameter += spread * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    case = Case(folder, task, model.float().eval())
    if case.takes_images:
        processor = {"size": {"height": SIDE, "width": SIDE}, "image_mean": MEAN, "image_std": STD}
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    else:
        write_tokenizer(folder)
    return case


def add_sentence_modules(folder, mode="mean_tokens", normalizes=True):
    kinds = {"Transformer": "", "Pooling": "1_Pooling"}
    if normalizes:
        kinds["Normalize"] = "2_Normalize"
    modules = [
        {"path": path, "type": f"sentence_transformers.models.{kind}"}
        for kind, path in kinds.items()
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": LENGTH}))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({f"pooling_mode_{mode}": True}))


def assert_close(given, wanted, tolerance=1e-4):
    given, wanted = (torch.as_tensor(one).detach().float() for one in (given, wanted))
    torch.testing.assert_close(given, wanted, atol=tolerance, rtol=0)
