"""Counts the models that convert, and that take SGD steps as PyTorch does.

    python tests/benchmarks/module_sweep.py [--device cuda] [--private] [--smooth]
        [--further | NAME...]

The further models were chosen before any of them was tried. TENON_ROOT names a built tree.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "apps/python"))
sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

import timm
import torch
import torchvision
from module_nets import (
    Case,
    everyday,
    for_comparison,
    from_torchvision,
    with_group_norms,
    with_smooth_activations,
)
from module_steps import STEPS, agrees, compare_clipped_sums, compare_large_step, compare_steps


def from_timm(name, side, **options):
    return Case(lambda: timm.create_model(name, num_classes=10, **options), (3, side, side))


def segmenter():
    make = torchvision.models.segmentation.lraspp_mobilenet_v3_large
    return Case(lambda: make(weights_backbone=None, num_classes=5), (3, 64, 64), 5, (64, 64))


def maxvit():
    """`maxvit_t` itself takes only images of 224 x 224."""
    widths, depths = [64, 128, 256, 512], [2, 2, 5, 2]
    return torchvision.models.MaxVit((64, 64), 64, 2, widths, depths, 32, 0.2, num_classes=10)


def further():
    plain = {
        "alexnet": (64, {}),
        "vgg11_bn": (32, {}),
        "squeezenet1_1": (64, {}),
        "googlenet": (64, {"init_weights": False}),
        "inception_v3": (107, {"init_weights": False, "aux_logits": False}),
        "shufflenet_v2_x0_5": (64, {}),
        "mnasnet0_5": (64, {}),
        "regnet_y_400mf": (64, {}),
        "resnext50_32x4d": (64, {}),
        "convnext_tiny": (64, {}),
        "vit_b_32": (64, {"image_size": 64}),
        "swin_v2_t": (64, {}),
    }
    sized = {"img_size": 64}
    of_timm = {
        "deit_tiny_patch16_224": (64, sized),
        "mixer_s32_224": (64, sized),
        "convnextv2_atto": (64, {}),
        "ghostnet_050": (64, {}),
        "mobilevit_xxs": (64, {}),
        "levit_128s": (64, sized),
        "poolformer_s12": (64, {}),
        "edgenext_xx_small": (64, {}),
        "efficientformerv2_s0": (64, sized),
        "nf_resnet26": (64, {}),
        "resnest14d": (64, {}),
        "tf_efficientnetv2_b0": (64, {}),
        "xcit_nano_12_p16_224": (64, sized),
        "coat_lite_tiny": (64, sized),
        "pvt_v2_b0": (64, {}),
        "eva02_tiny_patch14_224": (56, {"img_size": 56}),
    }
    return (
        {name: from_torchvision(name, side, **options) for name, (side, options) in plain.items()}
        | {"lraspp_mobilenet_v3_large": segmenter(), "maxvit_t": Case(maxvit, (3, 64, 64))}
        | {name: from_timm(name, side, **options) for name, (side, options) in of_timm.items()}
    )


def compare(module, case, options):
    module = with_smooth_activations(module) if options.smooth else module
    if options.private:
        rows = case.rows(6)
        return {
            "clipped sum": compare_clipped_sums(with_group_norms(module), *rows, options.device)
        }
    rows = case.rows(4 * STEPS)
    return {
        "one large step": compare_large_step(module, *rows, options.device),
        "three steps": compare_steps(module, *rows, options.device),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--further", action="store_true")
    parser.add_argument("--private", action="store_true", help="compare clipped sums")
    parser.add_argument("--smooth", action="store_true", help="replace ReLU layers with SiLU")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    cases = everyday(small=True) | further()
    names = options.names or list(further() if options.further else everyday(small=True))
    warnings.simplefilter("ignore")
    agreeing = 0
    for name in names:
        torch.manual_seed(0)
        start, module = time.perf_counter(), for_comparison(cases[name].make())
        try:
            results = compare(module, cases[name], options)
        except Exception as error:
            print(f"{name}: FAILS: {type(error).__name__}: {error}"[:1000], flush=True)
            continue
        is_agreed = all(map(agrees, results.values()))
        agreeing += is_agreed
        print(
            f"{name}: {'agrees' if is_agreed else 'DIFFERS'}; {time.perf_counter() - start:.0f} s"
        )
        for what, errors in results.items():
            line = f"  {what}: {errors['steps']:.1e} beyond rounding ({errors['worst']})"
            line += f", PyTorch's {errors['pytorch']:.1e}" if errors["pytorch"] else ""
            line += f", predictions {errors['predictions']:.1e}" if "predictions" in errors else ""
            print(line, flush=True)
    print(f"{agreeing} of {len(names)} agree")
    return agreeing < len(names)


if __name__ == "__main__":
    sys.exit(main())
