"""Formats, densities, free sides and placeholders."""

import blurhash
import numpy as np
import pytest

import crop
from crop.placeholder import placeholder_of
from crop.sizes import pixel_size
from imagebatch import BadInput
from tests.support.pictures import ball_on_lawn, opened, small_photo, write_photos
from tests.support.runs import manifest, record


def test_every_format_and_density_comes_from_one_box_and_equals_a_run_of_its_own():
    photo = ball_on_lawn(400, 200, (20, 50, 90, 90))
    made = crop.thumbnails(photo, [(40, 40)], format=["AVIF", "jpg"], density=["2x", 1])
    assert [(opened(one.data).format, opened(one.data).size, one.density) for one in made] == [
        (kind, (40 * density,) * 2, density) for density in (1, 2) for kind in ("JPEG", "AVIF")
    ]
    assert len({one.box for one in made}) == 1
    assert made[3].data == crop.thumbnails(photo, [(80, 80)], format="avif")[0].data


@pytest.mark.parametrize(
    ("size", "density", "box", "never_enlarge", "expected"),
    [
        ((2160, 3840), 1, (66, 117), False, (2160, 3840)),
        ((2160, 3840), 1, (66, 117), True, (66, 117)),
        ((100, 50), 2, (150, 75), True, (150, 75)),
        ((100, 100), 1, (80, 20), True, (80, 80)),  # padded
        ((100, 0), 1.5, (400, 300), False, (150, 112)),
        ((0, 600), 1, (400, 300), True, (400, 300)),
        ((320, 0), 1, (10, 10_000), False, (8, 8192)),
    ],
)
def test_pixel_sizes(size, density, box, never_enlarge, expected):
    assert pixel_size(size, density, box, never_enlarge) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"density": "9x"}, "from 1x to 4x"), ({"density": 4}, "over 8192"), ({"format": []}, "format")],
)
def test_a_bad_option_names_its_cause(options, cause):
    with pytest.raises(BadInput, match=cause):
        crop.thumbnails(small_photo(0), [(3000, 10)], **options)


@pytest.mark.parametrize("seed", range(3))
def test_another_library_decodes_the_placeholder_to_the_pictures_own_blur(seed):
    pixels = np.asarray(opened(small_photo(seed, (160, 160))))  # the library samples at pixels' edges, not centres
    hashes = placeholder_of(pixels).blurhash, blurhash.encode(pixels.tolist(), 4, 4)
    ours, theirs = (np.array(blurhash.decode(text, 8, 8)) for text in hashes)
    assert np.abs(ours - theirs).mean() < 4 < np.abs(ours - theirs[::-1]).mean()


def test_the_dominant_colour_is_one_that_is_there():
    pixels = np.full((32, 32, 3), (200, 30, 10), np.uint8)
    pixels[20:] = 0, 0, 255
    assert placeholder_of(pixels).dominant_colour == "#c81e0a"


def test_a_night_that_adds_formats_keeps_the_main_rows_and_one_that_drops_them_is_withheld(command, tmp_path):
    write_photos(tmp_path / "in", 2)
    command(night := "thumbnails --input in --output out --size 30x20 --size 60x")
    before = manifest("out")
    command(f"{night} --format webp --format jpeg --density 1x --density 2x")
    rows = manifest("out")
    assert (record("out")["counts"]["rows_reused"], len(rows)) == (4, 16)
    assert rows[rows["thumbnail_variant"].isna()]["thumbnail_uri"].tolist() == before["thumbnail_uri"].tolist()
    assert (
        set(rows.query("size == '60x'")["height"]) == {45, 90} and rows.groupby("size")["blurhash"].nunique().max() == 2
    )
    for row in rows.itertuples():
        with open(row.thumbnail_uri, "rb") as file:
            image = opened(file.read())
        assert (image.format.lower(), image.size) == (row.thumbnail_format, (row.width, row.height))
    command(night, 3)


def test_crop_names_each_format_and_density(command, tmp_path):
    write_photos(tmp_path, 1)
    command("crop things --output out --size 20x --format png --format jpeg --density 1 --density 2")
    assert sorted(path.name for path in (tmp_path / "out").glob("0*")) == [
        f"000-20x{density}.{extension}" for density in ("", "@2x") for extension in ("jpg", "png")
    ]
