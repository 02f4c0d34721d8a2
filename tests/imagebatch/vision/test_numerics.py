import numpy as np
import pytest
from PIL import Image
from skimage import data

from imagebatch.vision import network
from imagebatch.vision.box import overlap
from imagebatch.vision.resample import resample
from imagebatch.vision.summed_area import box_sums, summed_area


@pytest.mark.parametrize("seed", range(25))
def test_resampling_matches_pillow(seed):
    random, pixels = np.random.default_rng(seed), data.chelsea()
    x, y = random.uniform(0, 200, 2)
    w, h = random.uniform(3, 451 - x), random.uniform(3, 300 - y)
    size = tuple(random.integers(1, 400, 2).tolist())
    expected = np.asarray(Image.fromarray(pixels).resize(size, Image.LANCZOS, (x, y, x + w, y + h)), int)
    error = np.abs(resample(pixels, (x, y, w, h), size) - expected)
    assert error.mean() < 0.4
    assert np.percentile(error, 99.9) <= 2


def test_box_sums_count_cut_cells_in_part():
    random = np.random.default_rng(0)
    cells = random.random((6, 6, 2))
    fine = np.kron(cells, np.ones((10, 10, 1))) / 100
    for _ in range(100):
        (left, right), (top, bottom) = np.sort(random.integers(0, 61, (2, 2)))
        box = np.array([[left, top, right - left, bottom - top]]) / 60
        assert box_sums(summed_area(cells), box)[0] == pytest.approx(fine[top:bottom, left:right].sum((0, 1)), abs=1e-9)


def test_overlap():
    assert overlap((0, 0, 2, 2), [(0, 0, 2, 2), (1, 0, 2, 2), (5, 5, 1, 1)]) == pytest.approx([1, 1 / 3, 0])


def test_the_network_gives_maps_and_an_embedding():
    seen = network.look(pixels := resample(data.astronaut(), (0, 0, 512, 512), (192, 192)))
    assert seen.face[11, 21] > 0.8 > 0.1 > seen.face[40, 21]
    assert seen.head[11, 21] > 0.8 > 0.1 > seen.head[40, 21]
    assert seen.subject[30, 18] > 0.5 > seen.subject[5, 44]
    assert seen.interest[3, 5] > seen.interest[11, 11]
    assert network.embed(pixels).shape == (1280,)
    assert network.PATH.stat().st_size < 8_000_000
