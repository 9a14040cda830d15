"""A layer with senseless options, or on the wrong kind of input, says where and why."""

import pytest

TOKENS = 'kind = "tokens", shape = [6], min_length = 2, vocabulary = 50'
VECTORS = "shape = [6]"
IMAGES = 'kind = "pixels", shape = [5, 5, 4]'
EMBEDDING = '"embedding", dim = 8'


@pytest.mark.parametrize(
    ("data", "layers", "parts"),
    [
        (TOKENS, ['"dense", units = 3'], ["gets tokens", "embedding"]),
        (TOKENS, ['"lstm", units = 3'], ["gets tokens", "embedding"]),
        (TOKENS, ['"embedding"'], ["needs 'dim'"]),
        (TOKENS, ['"embedding", dim = 0'], ["'dim'", "1"]),
        (TOKENS, [EMBEDDING + ", rows = 49"], ["'rows' is 49", "50 different tokens"]),
        (TOKENS, [EMBEDDING, EMBEDDING], ["needs tokens", "6 steps with 8 channels"]),
        (VECTORS, [EMBEDDING], ["needs tokens", "vectors of 6 values"]),
        (VECTORS, ['"mean_tokens"'], ["needs sequences", "vectors of 6 values"]),
        (TOKENS, [EMBEDDING, '"gru", units = 4', '"rnn", units = 4'], ['output = "sequence"']),
        (TOKENS, [EMBEDDING, '"lstm", units = 4, layers = 65'], ["'layers'", "64"]),
        (TOKENS, [EMBEDDING, '"lstm", units = 4, dropout = 0.5'], ["'layers' is 1"]),
        (TOKENS, [EMBEDDING, '"gru", units = 4, layers = 2, dropout = 1'], ["every value"]),
        (TOKENS, [EMBEDDING, '"gru", units = 4, output = "all"'], ["'output'", "sequence"]),
        (TOKENS, [EMBEDDING, '"rnn", units = 4, nonlinearity = "elu"'], ["tanh", "relu"]),
        (TOKENS, [EMBEDDING, '"batch_norm"'], ["padding", "layer_norm"]),
        (TOKENS, [EMBEDDING, '"conv2d", channels = 2, kernel = 1'], ["needs images"]),
        (IMAGES, ['"conv1d", channels = 2, kernel = 1'], ["needs sequences"]),
        (IMAGES, ['"conv2d", channels = 6, kernel = 1, groups = 4'], ["'groups' is 4", "its 6"]),
        (IMAGES, ['"conv2d", channels = 2, kernel = 3, dilation = 3'], ["dilated", "not fit"]),
        (IMAGES, ['"conv2d", channels = 2, kernel = 3, padding = "sane"'], ["'sane'", "same"]),
        (IMAGES, ['"conv_transpose2d", channels = 2, kernel = 1, padding = 3'], ["nothing"]),
        (IMAGES, ['"conv_transpose2d", channels = 2, kernel = 2, output_padding = 1'], ["stride"]),
        (IMAGES, ['"upsample", factor = 2, size = 8'], ["not both"]),
        (IMAGES, ['"upsample", align_corners = true'], ["'align_corners'"]),
        (TOKENS, [EMBEDDING, '"conv1d", channels = 2, kernel = [1, 3]'], ["one number"]),
        (TOKENS, [EMBEDDING, '"upsample"'], ["padding", "conv_transpose1d"]),
        (VECTORS, ['"max_pool"'], ["images or sequences"]),
        (TOKENS, [EMBEDDING, '"group_norm", groups = 3'], ["'groups' is 3", "8 channels"]),
        (VECTORS, ['"group_norm", groups = 6'], ["always gives zero", "fewer groups"]),
        (VECTORS, ['"instance_norm"'], ["always gives zero", "layer_norm"]),
        (VECTORS, ['"dense", units = 1', '"layer_norm"'], ["always gives zero"]),
        (VECTORS, ['"layer_norm", epsilon = 0'], ["'epsilon'"]),
    ],
)
def test_the_last_layer_is_refused(tenon, data, layers, parts):
    outcome = train(tenon, data, layers)
    outcome.says(f"own.toml:{3 + len(layers)}", *parts)


def test_a_model_that_ends_in_a_sequence(tenon):
    train(tenon, TOKENS, [EMBEDDING, '"dense", units = 3']).says("mean_tokens")


def train(tenon, data, layers):
    lines = [f'data = {{ source = "random", rows = 8, classes = 3, {data} }}', "[model]"]
    lines += ["layers = [", *(f"{{ type = {layer} }}," for layer in layers), "]"]
    lines += ["[optimizer]", 'type = "sgd"', "[train]", "epochs = 1", "batch_size = 4"]
    (tenon.folder / "own.toml").write_text("\n".join(lines))
    return tenon.train("own.toml", status=2)
