"""Write a transformer with random weights, and a recipe that fine-tunes it for `tenon bench`.

usage: random_transformer.py NAME FOLDER

The sizes are those of peers/transformer.py, but the models are the real families'.
"""

import json
import sys
from pathlib import Path

import transformers

RECIPE = """\
data = {{ source = "random", rows = {rows}, test_rows = 2, {data} }}
model = {{ pretrained = ".", dropout = 0, {model} }}
optimizer = {{ type = "adamw", lr = 1e-4 }}
train = {{ epochs = 1, batch_size = {batch}, precision = "bf16" }}
privacy = {{ noise_multiplier = 1.0, max_grad_norm = 1.0 }}
"""
STEPS = 20
TEXTS = 'kind = "tokens", shape = [128], classes = 2'
LANGUAGE = 'kind = "tokens", shape = [256]'
LORA = 'lora = { rank = 16, targets = "attention" }'
MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}

# The family, its settings, the batch, and the keys of [data] and [model].
WORKLOADS = {
    "dp-vit": ("vit", {}, 128, 'kind = "pixels", shape = [224, 224, 3]', "outputs = 10"),
    "dp-roberta": ("roberta", {}, 256, TEXTS, "outputs = 2"),
    "dp-gpt2": ("gpt2", {}, 64, LANGUAGE, 'task = "language"'),
    "dp-gpt2-lora": ("gpt2", {}, 64, LANGUAGE, f'task = "language", {LORA}'),
    "dp-minilm": ("bert", MINILM, 32, TEXTS, "outputs = 2"),
}


def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    family, settings, batch, data, model = WORKLOADS[name]
    config = transformers.AutoConfig.for_model(family, **settings)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    processor = {"size": 224, "image_mean": 0.5, "image_std": 0.5}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    recipe = RECIPE.format(rows=STEPS * batch, batch=batch, data=data, model=model)
    (folder / f"{name}.toml").write_text(recipe)


if __name__ == "__main__":
    main()
