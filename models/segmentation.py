"""Foreground segmentation of a generated, noisy image, on a pairwise Markov grid.

Usage: python models/segmentation.py [--size 256] [--picture OUT.png] [--save MODEL.uai]
"""

import argparse

import numpy as np

import procnet
from procnet import MarkovNetwork, Variable
from procnet.arrays import Flags, Floats
from procnet.model.factor_graph import GraphBuilder

NOISE = 0.9
"""The standard deviation of a pixel, where the background is 0 and the foreground 1."""
AGREEMENT = 2.5
"""How many times likelier two neighbours are to have the same label."""


def scene(size: int) -> Flags:
    """A ring, a flower and a bar."""
    y, x = np.mgrid[0 : 1 : size * 1j, 0 : 1 : size * 1j]
    ring = np.abs(np.hypot(x - 0.28, y - 0.3) - 0.15) < 0.055
    petals = 0.2 + 0.07 * np.cos(5 * np.arctan2(y - 0.58, x - 0.68))
    bar = (np.abs(x + y - 1.05) < 0.06) & (np.abs(y - x - 0.52) < 0.2)
    return ring | (np.hypot(x - 0.68, y - 0.58) < petals) | bar


def photograph(truth: Flags, seed: int = 0) -> Floats:
    return truth + np.random.default_rng(seed).normal(0, NOISE, truth.shape)


def grid(image: Floats) -> MarkovNetwork:
    """A label for each pixel, with a factor for its brightness and one for each neighbour."""
    height, width = image.shape
    builder, agree = GraphBuilder([2] * image.size), np.array([[AGREEMENT, 1], [1, AGREEMENT]])
    odds = np.exp((image.ravel() - 0.5) / NOISE**2)
    for pixel in range(image.size):
        builder.add([pixel], [1, odds[pixel]])
        if pixel % width:
            builder.add([pixel - 1, pixel], agree)
        if pixel >= width:
            builder.add([pixel - width, pixel], agree)
    labels = ("background", "foreground")
    pixels = [Variable(f"{y}_{x}", labels) for y in range(height) for x in range(width)]
    return MarkovNetwork.from_graph(pixels, builder.build(), "segmentation")


def foreground(answer: procnet.Posterior, shape: tuple[int, ...]) -> Floats:
    """The estimated probability of each pixel."""
    if any(marginal.estimate is None for marginal in answer.values()):
        raise procnet.InputError("there is no estimate yet: give it more time or memory")
    return np.reshape([marginal.estimate[1] for marginal in answer.values()], shape)


def draw(path: str, panels: dict[str, np.ndarray]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((2.6 * len(panels), 2.9), layout="constrained")
    for axes, (title, panel) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.imshow(panel, cmap="gray")
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=256, help="pixels on a side, 2 to 1024")
    parser.add_argument("--picture", metavar="OUT.png", help="draw the result (needs matplotlib)")
    parser.add_argument("--save", metavar="MODEL", help="write the network to a file")
    parser.add_argument("--method", default="bp")
    parser.add_argument("--time", type=float, default=10)
    parser.add_argument("--memory", default="2GB")
    given = parser.parse_args()
    if not 2 <= given.size <= 1024:
        parser.error("--size must be from 2 to 1024")
    truth = scene(given.size)
    image = photograph(truth)
    network = grid(image)
    try:
        if given.save:
            procnet.save(network, given.save)
        options = {"method": given.method, "time": given.time, "memory": given.memory}
        answer = procnet.query(network, tol=1e-3, **options)
        chances = foreground(answer, image.shape)
    except procnet.ProcnetError as error:
        parser.error(str(error))
    alone, together = ((guess != truth).mean() for guess in (image > 0.5, chances > 0.5))
    print(f"Wrong pixels: {alone:.1%} one by one, {together:.1%} on the grid")
    print(f"Method {answer.method}, {answer.seconds:.1f} s")
    if given.picture:
        panels = {
            "The scene": truth,
            "The noisy image": image,
            f"Pixel by pixel: {alone:.1%} wrong": image > 0.5,
            f"P(foreground): {together:.1%} wrong": chances,
        }
        draw(given.picture, panels)


if __name__ == "__main__":
    main()
