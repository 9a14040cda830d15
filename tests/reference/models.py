"""A few models that together hold every layer which keeps samples apart.

A GPU compiles kernels for each model, so a new layer joins one of these. Each entry of a model is a
recipe's layer and its PyTorch module.
"""

import convolution_parts as windows
import counterparts as like
import torch
import transformer_parts as parts
from comparison import CHANNELS, CLASSES, VOCABULARY, TextTrial, Trial, layer
from convolution_parts import along_steps, convolution
from torch import nn

SHORT, LONG = 5, 256


def tables(entries):
    return [table for table, _ in entries]


def modules(entries):
    return [module for _, module in entries]


def dense(inputs, units):
    return layer("dense", units=units), nn.Linear(inputs, units)


def conv2d(inputs, channels, kernel, stride=1, padding=0, bias=True):
    options = {"stride": stride, "padding": padding, "bias": bias}
    return (
        layer("conv2d", channels=channels, kernel=kernel, **options),
        nn.Conv2d(inputs, channels, kernel, **options),
    )


def embedding(dim):
    return layer("embedding", dim=dim), nn.Embedding(VOCABULARY, dim)


def residual(branch, shortcut=()):
    table = layer("residual", layers=tables(branch), shortcut=tables(shortcut))
    return table, like.Residual(modules(branch), modules(shortcut))


def concat(branch, shortcut=()):
    table = layer("concat", layers=tables(branch), shortcut=tables(shortcut))
    return table, like.Concat(modules(branch), modules(shortcut))


def recurrent(kind, inputs, units, layers=1, **options):
    module = getattr(like, kind.upper())(inputs, units, layers, **options)
    return layer(kind, units=units, layers=layers, **options), module


def global_pool(kind, pool):
    return layer(kind), nn.Sequential(pool(1), nn.Flatten())


def images():
    """The first convolutions are cheaper to clip by forming gradients, and the last two by Gram
    matrices: of pixels, and of patches."""
    pools = residual(
        [global_pool("global_max_pool", nn.AdaptiveMaxPool2d)],
        [global_pool("global_avg_pool", nn.AdaptiveAvgPool2d)],
    )
    return [
        conv2d(CHANNELS, 6, [3, 2], [1, 2], [2, 1]),
        (layer("group_norm", groups=2), nn.GroupNorm(2, 6)),
        (layer("leaky_relu", slope=0.2), nn.LeakyReLU(0.2)),
        (layer("max_pool", kernel=3, stride=1, padding=1), nn.MaxPool2d(3, 1, 1)),
        residual(
            [
                conv2d(6, 8, 3, padding=1, bias=False),
                (layer("instance_norm", affine=True), like.ImageInstanceNorm(8, affine=True)),
                (layer("gelu"), nn.GELU()),
            ],
            [conv2d(6, 8, 1), (layer("elu"), nn.ELU())],
        ),
        (layer("layer_norm", epsilon=0.01), like.PixelNorm(8, eps=0.01)),
        (layer("avg_pool", kernel=[3, 2]), nn.AvgPool2d((3, 2))),
        concat([conv2d(8, 3, 1)]),
        conv2d(11, 40, 3, padding=1),
        (layer("silu"), nn.SiLU()),
        (layer("scale", factor=0.5), like.Halve()),
        conv2d(40, 24, 1, stride=2),
        residual([(layer("flatten"), nn.Flatten()), dense(96, 24)], [pools]),
        (layer("group_norm", groups=3, affine=False), nn.GroupNorm(3, 24, affine=False)),
        (layer("relu"), nn.ReLU()),
        residual([dense(24, 24), (layer("sigmoid"), nn.Sigmoid())]),
        (layer("layer_norm"), nn.LayerNorm(24)),
        (layer("tanh"), nn.Tanh()),
        dense(24, CLASSES),
    ]


def short_texts():
    """Few steps and wide layers, whose norms come from Gram matrices."""
    return [
        embedding(24),
        dense(24, 20),
        (layer("layer_norm"), nn.LayerNorm(20)),
        recurrent("gru", 20, 17, bidirectional=True, output="sequence"),
        recurrent("rnn", 34, 19, nonlinearity="relu", bias=False, output="sequence"),
        residual(
            [recurrent("lstm", 19, 18, layers=2, bidirectional=True)],
            [(layer("flatten"), like.FlattenSteps(SHORT)), dense(SHORT * 19, 36)],
        ),
        dense(36, CLASSES),
    ]


def long_texts():
    """Many steps and narrow layers, whose gradients are formed."""
    return [
        embedding(6),
        residual([recurrent("lstm", 6, 6, output="sequence")]),
        (layer("group_norm", groups=2), like.StepGroupNorm(2, 6)),
        recurrent("rnn", 6, 4, output="sequence"),
        (layer("instance_norm", epsilon=0.1), like.StepGroupNorm(4, 4, eps=0.1, affine=False)),
        dense(4, 7),
        (layer("tanh"), nn.Tanh()),
        residual([(layer("mean_tokens"), like.MeanTokens())], [recurrent("gru", 7, 7)]),
        dense(7, CLASSES),
    ]


def every_pool(skip):
    """Gives four times the channels."""
    ends = concat([parts.pool("first_token")], [parts.pool("last_token")])
    return concat([ends], [concat([parts.pool("max_tokens")], [parts.mean_tokens(skip)])])


def text_transformer():
    """Padding is added before the class token and after it. An empty text is that token alone."""
    tokens = embedding(12)
    grouped = {"heads": 4, "kv_heads": 2, "head_dim": 6, "rotary_base": 5.0, "causal": True}
    return [
        tokens,
        parts.pad_tokens(4),
        parts.class_token(12),
        parts.positions(12, rows=12, offset=2),
        residual([parts.rms_norm(12), parts.attention(12, **grouped), parts.layer_scale(12)]),
        parts.pad_tokens(4),
        residual([parts.feed_forward(12, units=20, function="silu", gated=True)]),
        residual([parts.attention(12, heads=3, fused=True)]),
        every_pool(skip=1),
        dense(48, 12),
        residual([parts.l2_normalize()]),
        parts.tied_head(tokens),
        parts.gelu_tanh(),
        dense(VOCABULARY, CLASSES),
    ]


def attention_after_lstm():
    """An empty text stays empty in every layer, and a repeated token ties for the maximum."""
    tokens = embedding(6)
    steps = [
        recurrent("lstm", 6, 3, bidirectional=True, output="sequence"),
        parts.rms_norm(6),
        parts.pad_tokens(7),
        residual([parts.attention(6, heads=2, qkv_bias=False)]),
        residual([parts.feed_forward(6, units=5, function="gelu_tanh", bias=False)]),
        parts.tied_head(tokens),
        dense(VOCABULARY, 4),
        every_pool(skip=2),
    ]
    return [
        tokens,
        concat(steps, [parts.pool("max_tokens"), parts.l2_normalize()]),
        residual([parts.feed_forward(22, units=9, function="relu"), parts.rms_norm(22)]),
        dense(22, CLASSES),
    ]


def patches():
    """Each resize stretches one axis and shrinks the other, and some pixels are in no patch."""
    return [
        parts.normalize_channels([0.4, 0.5, 0.6], [0.2, 0.3, 0.25]),
        parts.resize([13, 7], "bilinear"),
        conv2d(CHANNELS, 4, 1),
        parts.l2_normalize(axis=1),
        parts.resize([10, 11], "bicubic"),
        parts.patch_embedding(4, 8, patch=3),
        parts.class_token(8),
        parts.grid_positions(8, side=2),
        residual([parts.attention(8, heads=2, kv_heads=1, fused=True)]),
        parts.pad_tokens(8),
        (layer("group_norm", groups=2), like.StepGroupNorm(2, 8)),
        residual([parts.attention(8, heads=1, rotary_base=5.0)]),
        residual([parts.feed_forward(8, units=6)]),
        recurrent("gru", 8, 3, bidirectional=True, output="sequence"),
        every_pool(skip=1),
        dense(24, CLASSES),
    ]


def mobile():
    """The scales take the activations past their corners. The dilated convolution is clipped by
    Gram matrices, and all with groups by forming gradients."""
    inverted = [
        conv2d(8, 20, 1),
        windows.scale(6),
        (layer("hardswish"), nn.Hardswish()),
        convolution("conv2d", 20, 20, 5, padding="same", groups=20),
        windows.squeeze_excite(20, 6, gate="hardsigmoid"),
        convolution("conv2d", 20, 8, [2, 3], padding="same", dilation=[1, 2], groups=4),
        (layer("stochastic_depth", rate=0), nn.Identity()),
    ]
    return [
        convolution("conv2d", CHANNELS, 8, 3, padding=2, dilation=2),
        (layer("group_norm", groups=2), nn.GroupNorm(2, 8)),
        residual(inverted),
        windows.scale(3),
        (layer("relu6"), nn.ReLU6()),
        convolution("conv2d", 8, 8, 3, stride=2, padding=1, groups=8, bias=False),
        (layer("mish"), nn.Mish()),
        windows.squeeze_excite(8, 3, function="silu"),
        convolution("conv2d", 8, 40, 3, stride=2, padding=1, groups=8),
        (layer("softplus"), nn.Softplus()),
        (layer("group_norm", groups=20), nn.GroupNorm(20, 40)),
        convolution("conv2d", 40, 24, 2, padding=1, dilation=3),
        windows.scale(8),
        (layer("hardsigmoid"), nn.Hardsigmoid()),
        (layer("flatten"), nn.Flatten()),
        dense(96, CLASSES),
    ]


def u_net():
    """The inner transposed convolution is clipped by Gram matrices, and the first norm has groups
    so large that it sums each channel first."""
    inner = [
        (layer("max_pool"), nn.MaxPool2d(2)),
        conv2d(6, 40, 1),
        convolution("conv_transpose2d", 40, 20, 2, stride=2, output_padding=[0, 1]),
    ]
    outer = [
        windows.adaptive_pool("max", [4, 5]),
        conv2d(4, 6, 3, padding=1),
        (layer("tanh"), nn.Tanh()),
        concat(inner),
        windows.scale(8),
        convolution(
            "conv_transpose2d", 26, 4, 3, stride=2, padding=[1, 0], dilation=[2, 1], groups=2
        ),
    ]
    smooth = [windows.adaptive_pool("avg", [4, 3]), windows.upsample([9, 11], "bicubic")]
    return [
        conv2d(CHANNELS, 4, 3, padding=1),
        concat(outer),
        residual([windows.upsample([5, 4], "nearest_exact"), windows.upsample([9, 11], "nearest")]),
        residual(
            smooth,
            [
                windows.upsample([5, 7], "bilinear", align_corners=True),
                windows.upsample([9, 11], "bilinear"),
            ],
        ),
        (layer("upsample", factor=[2, 3]), nn.Upsample(scale_factor=(2, 3))),
        (layer("group_norm", groups=2), nn.GroupNorm(2, 8)),
        convolution("conv_transpose2d", 8, 8, 3, padding=1, groups=8),
        windows.adaptive_pool("avg", 2),
        (layer("group_norm", groups=4), nn.GroupNorm(4, 8)),
        (layer("flatten"), nn.Flatten()),
        dense(32, CLASSES),
    ]


def text_convolutions():
    """Some texts are shorter than a kernel, and end with no steps."""
    return [
        embedding(6),
        convolution("conv1d", 6, 8, 4, padding="same"),
        (layer("max_pool", kernel=3, stride=1, padding=1), along_steps(nn.MaxPool1d, 3, 1, 1)),
        convolution("conv1d", 8, 8, 3, fewest_steps=3, stride=2, padding=1, dilation=2, groups=8),
        (layer("tanh"), nn.Tanh()),
        convolution("conv_transpose1d", 8, 6, 3, stride=2, padding=1, output_padding=1),
        (layer("avg_pool", padding=1), along_steps(nn.AvgPool1d, 2, 2, 1)),
        (layer("mean_tokens"), like.MeanTokens()),
        dense(6, CLASSES),
    ]


def signals():
    return [
        parts.patch_embedding(CHANNELS, 4, patch=2),
        convolution("conv1d", 4, 6, 5, stride=2, groups=2),
        (
            layer("upsample", factor=3, mode="bilinear"),
            along_steps(nn.Upsample, scale_factor=3, mode="linear"),
        ),
        (layer("max_pool"), along_steps(nn.MaxPool1d, 2)),
        (layer("adaptive_avg_pool", size=5), along_steps(nn.AdaptiveAvgPool1d, 5)),
        (layer("layer_norm"), nn.LayerNorm(6)),
        (layer("flatten"), nn.Flatten()),
        dense(30, CLASSES),
    ]


def scattering():
    return [
        conv2d(CHANNELS, 3, [2, 4], padding=[0, 2]),
        (layer("scattering", angles=3), windows.Scattering(3)),
        windows.standardized_conv2d(48, 8, 3, padding=1),
        (layer("flatten"), nn.Flatten()),
        dense(48, CLASSES),
    ]


# With the length of their texts.
MODELS = {
    "images": (images, None),
    "short_texts": (short_texts, SHORT),
    "long_texts": (long_texts, LONG),
    "text_transformer": (text_transformer, SHORT),
    "attention_after_lstm": (attention_after_lstm, 12),
    "patches": (patches, None),
    "mobile": (mobile, None),
    "u_net": (u_net, None),
    "text_convolutions": (text_convolutions, 12),
    "signals": (signals, None),
    "scattering": (scattering, None),
}


def set_up(name, device, folder, **options):
    """Gives the trial, the recipe's layers and the PyTorch model, which are the same each time."""
    make, length = MODELS[name]
    if length:
        trial = TextTrial(device, folder, length, **options)
    else:
        trial = Trial(device, folder, **options)
    entries = make()
    model = (like.EachText if length else nn.Sequential)(*modules(entries))
    # A norm starts as the identity, which would hide a missing scale or shift.
    with torch.no_grad():
        for module in model.modules():
            if "Norm" in type(module).__name__:
                for parameter in module.parameters():
                    parameter += 0.3 * torch.randn_like(parameter)
    return trial, tables(entries), model
