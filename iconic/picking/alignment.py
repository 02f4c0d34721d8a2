"""Laying one small grey picture over another, by shifting and scaling each axis (Lucas and Kanade 1981).

A placement is (x, y, width, height): where the first picture's frame falls in the second, in fractions of it.
"""

import numpy as np

from imagebatch.vision.compiled import compiled

IN_PLACE = (0.0, 0.0, 1.0, 1.0)
MOST_STEPS = 24  # from a crop of a fifth, the first steps are short
SETTLED = 0.02  # pixels: a smaller step changes no comparison
DAMPING = 1e-3  # keeps a step finite along an axis on which the picture has no detail
LEAST_OVERLAP = 0.5  # of either picture: a tighter crop is another picture
NO_MATCH = -1.0


@compiled
def align(first: np.ndarray, second: np.ndarray, placement: np.ndarray) -> float:
    """Improve `placement` in place, and give the correlation where the (side, side) float32 pictures overlap."""
    side = len(first)
    correlation = NO_MATCH
    for _ in range(MOST_STEPS):
        if _overlap(placement) < LEAST_OVERLAP:
            return NO_MATCH
        samples = _samples(first, second, placement)
        wanted, found, slope_x, slope_y, x, y = samples[0], samples[1], samples[2], samples[3], samples[4], samples[5]
        correlation, errors = _errors(wanted, found)
        shift_x, stretch_x = _step(errors, slope_x, x)
        shift_y, stretch_y = _step(errors, slope_y, y)
        if max(abs(shift_x), abs(stretch_x), abs(shift_y), abs(stretch_y)) * side < SETTLED:
            break
        placement[0] += shift_x - stretch_x / 2  # a stretch is about the centre
        placement[1] += shift_y - stretch_y / 2
        placement[2] += stretch_x
        placement[3] += stretch_y
    return correlation


@compiled
def _overlap(placement: np.ndarray) -> float:
    """The area that the pictures share, as a share of the one that shows more."""
    x, y, width, height = placement[0], placement[1], placement[2], placement[3]
    shared = max(min(x + width, 1) - max(x, 0), 0) * max(min(y + height, 1) - max(y, 0), 0)
    return shared / max(width * height, 1)


@compiled
def _samples(first: np.ndarray, second: np.ndarray, placement: np.ndarray) -> np.ndarray:
    """(6, n), for the first picture's pixels that fall inside the second.

    The rows are the first's level; the second's level, and its slopes across and down; and x and y from the centre.
    """
    side = len(first)
    samples, count = np.empty((6, side * side), np.float32), 0
    for row in range(side):
        for column in range(side):
            x = placement[0] * side + placement[2] * (column + 0.5) - 0.5
            y = placement[1] * side + placement[3] * (row + 0.5) - 0.5
            if not (-0.5 < x < side - 0.5 and -0.5 < y < side - 0.5):
                continue
            left, top = min(int(x), side - 2), min(int(y), side - 2)
            upper_slope = second[top, left + 1] - second[top, left]
            lower_slope = second[top + 1, left + 1] - second[top + 1, left]
            upper = second[top, left] + (x - left) * upper_slope
            lower = second[top + 1, left] + (x - left) * lower_slope
            samples[0, count] = first[row, column]
            samples[1, count] = upper + (y - top) * (lower - upper)
            samples[2, count] = (upper_slope + (y - top) * (lower_slope - upper_slope)) * side
            samples[3, count] = (lower - upper) * side
            samples[4, count] = (column + 0.5) / side - 0.5
            samples[5, count] = (row + 0.5) / side - 0.5
            count += 1
    return samples[:, :count]


@compiled
def _errors(wanted: np.ndarray, found: np.ndarray) -> tuple[float, np.ndarray]:
    """The correlation, and what `found` lacks once `wanted` is given its brightness and contrast."""
    wanted_mean, found_mean = wanted.mean(), found.mean()
    wanted_energy, found_energy, shared = 1e-6, 1e-6, 0.0
    for index in range(len(wanted)):
        wanted_energy += (wanted[index] - wanted_mean) ** 2
        found_energy += (found[index] - found_mean) ** 2
        shared += (wanted[index] - wanted_mean) * (found[index] - found_mean)
    gain = (found_energy / wanted_energy) ** 0.5
    errors = np.empty(len(wanted), np.float32)
    for index in range(len(wanted)):
        errors[index] = gain * (wanted[index] - wanted_mean) - (found[index] - found_mean)
    return shared / (wanted_energy * found_energy) ** 0.5, errors


@compiled
def _step(errors: np.ndarray, slopes: np.ndarray, places: np.ndarray) -> tuple[float, float]:
    """Along one axis, the shift and the stretch that best explain the errors, by least squares.

    What they explain is taken out of `errors`, or both axes would answer for a slanted edge, and overshoot.
    """
    shift_energy, stretch_energy, shared, shift_pull, stretch_pull = 1.0, 1.0, 0.0, 0.0, 0.0
    for index in range(len(errors)):
        by_shift, by_stretch = slopes[index], slopes[index] * places[index]
        shift_energy += by_shift * by_shift
        stretch_energy += by_stretch * by_stretch
        shared += by_shift * by_stretch
        shift_pull += by_shift * errors[index]
        stretch_pull += by_stretch * errors[index]
    determinant = shift_energy * stretch_energy * (1 + DAMPING) - shared * shared
    shift = (stretch_energy * shift_pull - shared * stretch_pull) / determinant
    stretch = (shift_energy * stretch_pull - shared * shift_pull) / determinant
    for index in range(len(errors)):
        errors[index] -= slopes[index] * (shift + stretch * places[index])
    return shift, stretch
