"""CIFAR-10-C's corruptions, one 32-pixel image [32, 32, 3] at a time, from other libraries' parts.

Each takes floats in [0, 1], a level from 0 to 4 and a NumPy generator.
"""

import io

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import color, util

SIDE = 32


def gaussian_noise(x, level, rng):
    return x + rng.normal(0, [0.04, 0.06, 0.08, 0.09, 0.1][level], x.shape)


def shot_noise(x, level, rng):
    photons = [500, 250, 100, 75, 50][level]
    return rng.poisson(photons * x) / photons


def impulse_noise(x, level, rng):
    return util.random_noise(x, "s&p", rng, amount=[0.01, 0.02, 0.03, 0.05, 0.07][level])


def speckle_noise(x, level, rng):
    return x * rng.normal(1, [0.06, 0.1, 0.12, 0.16, 0.2][level], x.shape)


def blurred(x, sigma):
    return ndimage.gaussian_filter(x, sigma, mode="nearest", axes=(0, 1))


def gaussian_blur(x, level, rng):
    return blurred(x, [0.4, 0.6, 0.7, 0.8, 1][level])


def defocus_blur(x, level, rng):
    radius, sigma = [(0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1)][level]
    disc = (np.hypot(*np.mgrid[-4:5, -4:5]) <= radius).astype(float)
    return cv2.filter2D(x, -1, cv2.GaussianBlur(disc / disc.sum(), (3, 3), sigma))


def glass_blur(x, level, rng):
    """Each pixel in turn, unless it has moved already, may swap with a free neighbour."""
    sigma, passes = [(0.05, 1), (0.25, 1), (0.4, 1), (0.25, 2), (0.4, 2)][level]
    sources = list(range(SIDE**2))
    for _ in range(passes):
        free = set(sources)
        moves = rng.integers(2, size=(SIDE**2, 2)) * rng.choice([-1, 1], (SIDE**2, 2))
        for here, (down, right) in zip(rng.permutation(SIDE**2).tolist(), moves.tolist(), strict=True):
            there = here + down * SIDE + right
            if here in free and there in free and 0 <= here % SIDE + right < SIDE:
                sources[here], sources[there] = sources[there], sources[here]
                free -= {here, there} if here != there else set()
    return blurred(blurred(x, sigma).reshape(-1, 3)[sources].reshape(x.shape), sigma)


def streaked(x, radius, sigma, degrees):
    steps = np.arange(2 * radius + 1)
    weights, kernel = np.exp(-(steps**2) / (2 * sigma**2)), np.zeros((4 * radius + 1,) * 2)
    places = [2 * radius + np.rint(steps * part(np.radians(degrees))).astype(int) for part in (np.sin, np.cos)]
    np.add.at(kernel, tuple(places), weights / weights.sum())
    return cv2.filter2D(x, -1, kernel, borderType=cv2.BORDER_REPLICATE)


def motion_blur(x, level, rng):
    return streaked(x, *[(6, 1), (6, 1.5), (6, 2), (8, 2), (9, 2.5)][level], rng.uniform(-45, 45))


def zoomed(x, zoom):
    part = int(np.ceil(SIDE / zoom))
    cut = slice((SIDE - part) // 2, (SIDE - part) // 2 + part)
    large = ndimage.zoom(x[cut, cut], (zoom, zoom, 1)[: x.ndim], order=1, mode="nearest")
    cut = slice((len(large) - SIDE) // 2, (len(large) - SIDE) // 2 + SIDE)
    return large[cut, cut]


def zoom_blur(x, level, rng):
    return np.mean([x, *(zoomed(x, percent / 100) for percent in range(100, 106 + 5 * level))], 0)


def snow(x, level, rng):
    mean, deviation, zoom, threshold, radius, sigma, kept = [
        (0.1, 0.2, 1, 0.6, 8, 3, 0.95),
        (0.1, 0.2, 1, 0.5, 10, 4, 0.9),
        (0.15, 0.3, 1.75, 0.55, 10, 4, 0.9),
        (0.25, 0.3, 2.25, 0.6, 12, 6, 0.85),
        (0.3, 0.3, 1.25, 0.65, 14, 12, 0.8),
    ][level]
    flakes = zoomed(rng.normal(mean, deviation, (SIDE, SIDE)), zoom)
    flakes = streaked(np.where(flakes < threshold, 0, flakes.clip(0, 1)), radius, sigma, rng.uniform(-135, -45))
    grey = cv2.cvtColor(x.astype(np.float32), cv2.COLOR_RGB2GRAY)[..., None]
    return kept * x + (1 - kept) * np.maximum(x, 1.5 * grey + 0.5) + (flakes + np.rot90(flakes, 2))[..., None]


def frost(x, level, texture):
    kept, amount = [(1, 0.2), (1, 0.3), (0.9, 0.4), (0.85, 0.4), (0.75, 0.45)][level]
    return kept * x + amount * texture


def plasma(decay, rng):
    heights, half, size = np.zeros((SIDE, SIDE)), SIDE // 2, 1.0
    ys, xs = np.mgrid[:SIDE, :SIDE]
    while half:
        on_grid, odd = (ys % half == 0) & (xs % half == 0), ys // half % 2 + xs // half % 2
        for count, ways in ((2, [(1, 1), (1, -1), (-1, 1), (-1, -1)]), (1, [(0, 1), (0, -1), (1, 0), (-1, 0)])):
            y, x = np.nonzero(on_grid & (odd == count))
            around = [heights[(y + half * down) % SIDE, (x + half * right) % SIDE] for down, right in ways]
            heights[y, x] = np.mean(around, 0) + rng.uniform(-size, size, len(y))
        half, size = half // 2, size / decay**2
    return (heights - heights.min()) / np.ptp(heights)


def fog(x, level, rng):
    amount, decay = [(0.2, 3), (0.5, 3), (0.75, 2.5), (1, 2), (1.5, 1.75)][level]
    return (x + amount * plasma(decay, rng)[..., None]) * x.max() / (x.max() + amount)


def spatter(x, level, rng):
    mean, deviation, sigma, threshold = [
        (0.62, 0.1, 0.7, 0.7),
        (0.65, 0.1, 0.8, 0.7),
        (0.65, 0.3, 1, 0.69),
        (0.65, 0.1, 0.7, 0.69),
        (0.65, 0.1, 0.5, 0.68),
    ][level]
    liquid = blurred(rng.normal(mean, deviation, (SIDE, SIDE)), sigma)
    if level >= 3:
        cover = blurred((liquid > threshold).astype(float), 0.6)[..., None]
        return x + np.where(cover < 0.8, 0, cover) * (np.array([63, 42, 20]) / 255 - x)
    liquid = np.uint8(255 * np.where(liquid < threshold, 0, liquid.clip(0, 1)))
    depth = cv2.distanceTransform(255 - cv2.Canny(liquid, 50, 150), cv2.DIST_L2, 5).clip(0, 20)
    depth = cv2.equalizeHist(np.uint8(cv2.blur(depth, (3, 3))))
    lit = cv2.blur(cv2.filter2D(depth, cv2.CV_8U, np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])), (3, 3))
    drops = liquid * lit.astype(float)
    return x + 0.5 * (drops / max(drops.max(), 1))[..., None] * np.array([175, 238, 238]) / 255


def in_hsv(x, channel, factor, amount):
    hsv = color.rgb2hsv(x)
    hsv[..., channel] = np.clip(factor * hsv[..., channel] + amount, 0, 1)
    return color.hsv2rgb(hsv)


def brightness(x, level, rng):
    return in_hsv(x, 2, 1, [0.05, 0.1, 0.15, 0.2, 0.3][level])


def saturate(x, level, rng):
    return in_hsv(x, 1, *[(0.3, 0), (0.1, 0), (1.5, 0), (2, 0.1), (2.5, 0.2)][level])


def contrast(x, level, rng):
    return x.mean((0, 1)) + [0.75, 0.5, 0.4, 0.3, 0.15][level] * (x - x.mean((0, 1)))


def elastic_transform(x, level, rng):
    levels = [(0, 0, 0.08), (0.05, 0.2, 0.07), (0.08, 0.06, 0.06), (0.1, 0.04, 0.05), (0.1, 0.03, 0.03)]
    size, sigma, shift = SIDE * np.array(levels[level])
    corners = np.float32([[26, 26], [26, 6], [6, 6]])
    matrix = cv2.getAffineTransform(corners, np.float32(corners + rng.uniform(-shift, shift, (3, 2))))
    x = cv2.warpAffine(x.astype(np.float32), matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT_101)
    right, down = size * ndimage.gaussian_filter(rng.uniform(-1, 1, (2, SIDE, SIDE)), (0, sigma, sigma), truncate=3)
    places = np.mgrid[:SIDE, :SIDE] + [down, right]
    return np.dstack([ndimage.map_coordinates(x[..., c], places, order=1, mode="reflect") for c in range(3)])


def as_pillow(x):
    return Image.fromarray(np.uint8(np.rint(255 * x)).squeeze())


def pixelate(x, level, rng):
    image, share = as_pillow(x), [0.95, 0.9, 0.85, 0.75, 0.65][level]
    small = image.resize([int(share * side) for side in image.size], Image.Resampling.BOX)
    return np.reshape(small.resize(image.size, Image.Resampling.BOX), x.shape) / 255


def jpeg_compression(x, level, rng):
    as_pillow(x).save(file := io.BytesIO(), "jpeg", quality=[80, 65, 58, 50, 40][level])
    return np.reshape(Image.open(file), x.shape) / 255
