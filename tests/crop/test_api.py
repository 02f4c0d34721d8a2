import io
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

import crop
from crop import model
from imagebatch import BadInput, model_file
from imagebatch.vision.box import intersection, overlap
from tests.support.pictures import encoded, lawn, lettered, opened, with_orientation
from tests.support.runs import run

HEAD = (150, 15, 150, 170)  # the astronaut's, with hair and chin


def kept(box, part):
    return intersection(box, part) / (part[2] * part[3])


@pytest.mark.parametrize("seed", range(40))
def test_any_photo_and_size_give_a_box_inside_and_that_size(seed):
    random = np.random.default_rng(seed)
    width, height, *size = np.exp(random.uniform(0, 7, 4)).astype(int).tolist()
    photo = encoded(Image.fromarray(data.coffee()).resize((width, height)), ("JPEG", "PNG")[seed % 2])
    options = {"cues": "paper"} if seed % 5 == 0 else {"fit": "pad"} if seed % 5 == 1 else {}
    (made,) = crop.thumbnails(photo, [size], **options)
    x, y, w, h = made.box
    assert 0 <= x < x + w <= width and 0 <= y < y + h <= height
    assert list(opened(made.data).size) == [made.width, made.height] == size
    assert np.isfinite(made.score)


@pytest.mark.parametrize("cues", ["learned", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (200, 20_000), (40, 60)])
def test_flat_photos_keep_their_colour(cues, shape):
    (made,) = crop.thumbnails(np.full((*shape, 3), (200, 30, 60), np.uint8), [(100, 50)], cues=cues, format="png")
    assert opened(made.data).getcolors() == [(5000, (200, 30, 60))]
    assert np.isfinite(made.score)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_photo_stored_rotated_gets_the_upright_ones_crop(orientation):
    pixels, sizes = data.coffee(), [(100, 100), (50, 120)]
    assert crop.thumbnails(with_orientation(pixels, orientation), sizes) == crop.thumbnails(pixels, sizes)


def test_a_thumbnail_is_close_to_lanczos_at_full_size():
    image = Image.fromarray(data.astronaut()).resize((3001, 2003), Image.BICUBIC)
    for made in crop.thumbnails(encoded(image, quality=95), [(256, 256), (320, 100)], format="png"):
        x, y, w, h = made.box
        expected = image.resize((made.width, made.height), Image.LANCZOS, (x, y, x + w, y + h))
        assert np.abs(np.asarray(opened(made.data), int) - np.asarray(expected)).mean() < 2


def test_a_photo_in_the_asked_shape_is_kept_whole():
    assert crop.suggest(data.coffee(), (3, 2))[:3] == ((0, 0, 600, 400), 1.0, "whole")


def test_a_shape_has_the_same_boxes_at_every_density():
    sizes = [(70 * density, 30 * density) for density in (1, 2, 8, 20)]
    made = crop.thumbnails(data.coffee(), sizes, candidates=20, smallest=0.3)
    suggested = crop.suggest(data.coffee(), (7 / 3, 1), candidates=20, smallest=0.3)
    assert {thumbnail.candidates for thumbnail in made} == {suggested.candidates}


@pytest.mark.parametrize("format", ["JPEG", "BMP"])
def test_a_thumbnail_does_not_depend_on_the_other_sizes(format):
    photo = encoded(Image.fromarray(data.coffee()).resize((3900, 2600)), format)
    sizes = [(1280, 720), (40, 40), (500, 400), (150, 200)]
    assert crop.thumbnails(photo, sizes) == [crop.thumbnails(photo, [size])[0] for size in sizes]


def test_pillow_images_and_open_files_give_what_the_bytes_do(tmp_path):
    content = with_orientation(data.coffee(), 6)
    (tmp_path / "photo").write_bytes(content)
    just_written, image = io.BytesIO(), opened(content)
    just_written.write(content)
    with open(tmp_path / "photo", "rb") as file:
        for photo in (file, just_written, image, image):
            assert crop.thumbnails(photo) == crop.thumbnails(content)
        assert not file.closed
    assert image.size == (400, 600) and image.tobytes() == opened(content).tobytes()


@pytest.mark.parametrize("mode", ["1", "L", "LA", "La", "P", "PA", "RGBa", "RGBX", "CMYK", "YCbCr", "HSV", "LAB", "F"])
def test_a_pillow_image_may_have_any_mode(mode):
    assert opened(crop.thumbnails(Image.new(mode, (60, 40)), [(8, 8)])[0].data).size == (8, 8)


@pytest.mark.parametrize("photo", [io.StringIO("text"), None, Image.new("RGB", (0, 5))])
def test_what_is_no_photo_is_refused(photo):
    with pytest.raises(BadInput):
        crop.suggest(photo)


@pytest.mark.parametrize("cues", ["learned", "paper"])
def test_threads_get_what_one_thread_does(cues):
    contents = [encoded(pixels, "PNG") for pixels in (data.astronaut()[:400], data.astronaut()[:, :300], data.coffee())]
    make = partial(crop.thumbnails, sizes=[(64, 64), (90, 30)], cues=cues)
    shared = list(map(opened, contents))  # not yet loaded
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(make, shared * 8)) == list(map(make, contents)) * 8


def test_candidates_are_distinct_and_best_first():
    found = crop.suggest(data.coffee(), (1, 1), candidates=4)
    boxes, scores = zip(*found.candidates)
    assert len(boxes) == 4 and boxes[0] == found.box and list(scores) == sorted(scores, reverse=True)
    assert all(overlap(a, b) <= 0.8 for index, a in enumerate(boxes) for b in boxes[:index])


@pytest.mark.parametrize("cues", ["learned", "paper"])
@pytest.mark.parametrize("x", [30, 440])
def test_an_off_centre_subject_is_kept(cues, x):
    photo = Image.linear_gradient("L").resize((600, 300)).point(lambda level: 120 + level // 4).convert("RGB")
    photo.paste(Image.fromarray(data.coffee()[:, 100:500]).resize((130, 130)), (x, 80))
    assert kept(crop.suggest(np.asarray(photo), (1, 1), cues=cues).box, (x, 80, 130, 130)) > 0.95


@pytest.mark.parametrize("aspect", [(16, 9), (9, 16), (5, 2)])
def test_a_portrait_keeps_the_whole_head(aspect):
    assert kept(crop.suggest(data.astronaut(), aspect).box, HEAD) == 1


def test_a_standing_person_loses_feet_before_head():
    assert kept(crop.suggest(np.dstack([data.camera()[:, 20:400]] * 3), (2, 1)).box, (140, 65, 110, 130)) > 0.95


def test_a_tall_subject_with_no_face_keeps_its_top():
    photo = Image.fromarray(lawn(300, 600))
    ImageDraw.Draw(photo).rounded_rectangle((90, 150, 210, 450), 25, fill=(220, 30, 40))
    box = crop.suggest(np.asarray(photo), (3, 2)).box
    assert box.y - 150 < (450 - box.y - box.h) / 3


@pytest.mark.parametrize("aspect", [(1, 1), (4, 3), (3, 2), (2, 1)])
def test_in_a_group_that_cannot_fit_no_face_is_halved(aspect):
    group = np.tile(data.astronaut()[:300, 110:340], (1, 4, 1))
    box = crop.suggest(group, aspect).box
    shares = [kept(box, (72 + 230 * n, 75, 85, 95)) for n in range(4)]
    assert max(shares) == 1
    assert all(share < 0.1 or share > 0.9 for share in shares)


@pytest.mark.parametrize("ground", [(255, 255, 255, 255), (20, 30, 90, 255), (0, 0, 0, 0)])
def test_a_logo_keeps_its_mark_and_its_text(ground):
    image = Image.new("RGBA", (900, 400), ground)
    ImageDraw.Draw(image).ellipse((510, 150, 610, 250), fill="orange")
    text = lettered(image, "Acme Tools", (630, 175), 44, "white" if ground[0] < 255 else "grey")
    box = crop.suggest(encoded(image, "PNG"), (1, 1)).box
    assert kept(box, text) == kept(box, (510, 150, 100, 100)) == 1


def test_a_poster_keeps_its_title():
    poster = Image.fromarray(lawn(400, 800))
    title = lettered(poster, "SUMMER\nFESTIVAL", (40, 610), 68, "white")
    assert kept(crop.suggest(np.asarray(poster), (1, 1)).box, title) == 1


def test_a_screenshot_keeps_its_text():
    screen = Image.new("RGB", (1280, 720), "#f4f4f4")
    ImageDraw.Draw(screen).rectangle((0, 0, 1280, 40), fill="#335")
    text = lettered(screen, "Account settings\nChange password\nSign out of all devices", (40, 120), 40, "black")
    assert kept(crop.suggest(np.asarray(screen), (1, 1)).box, text) == 1


def test_pad_keeps_a_wide_product_whole_and_crops_one_that_fits():
    def product(right):
        image = Image.new("RGB", (800, 300), "white")
        ImageDraw.Draw(image).rounded_rectangle((60, 100, right, 200), 30, "firebrick")
        return crop.thumbnails(np.asarray(image), [(200, 200)], fit="pad", fill="blue", format="png")[0]

    wide = product(700)
    assert wide.method == "padded" and kept(wide.box, (60, 100, 640, 100)) == 1
    assert opened(wide.data).getpixel((100, 2)) == (0, 0, 255)
    assert product(260).method == "model"


@pytest.mark.parametrize("format", ["png", "webp", "avif", "jpeg"])
def test_transparency_leaves_no_dark_fringe(format):
    image = Image.new("RGBA", (300, 300), (0, 0, 0, 0))
    ImageDraw.Draw(image).ellipse((50, 50, 250, 250), fill="white")
    shown = opened(crop.thumbnails(encoded(image, "PNG"), [(64, 64)], format=format, fill="white")[0].data).convert(
        "RGBA"
    )
    assert shown.getpixel((0, 0))[3] == (255 if format == "jpeg" else 0)
    assert np.asarray(Image.alpha_composite(Image.new("RGBA", shown.size, "white"), shown)).min() >= 245


@pytest.mark.parametrize("format", ["png", "webp", "avif", "jpeg"])
def test_only_the_author_and_copyright_are_published(format):
    exif = Image.Exif()
    exif.update({315: "Zoë".encode(), 271: "Maker", 34853: {2: (1.0, 2.0, 3.0)}, 34665: {42033: "serial-123"}})
    xmp = b'<r xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:rights><li>CC BY 4.0</li></dc:rights></r>'
    (made,) = crop.thumbnails(encoded(data.coffee(), exif=exif, xmp=xmp, comment="serial-123"), format=format)
    assert dict(opened(made.data).getexif()) == {315: "Zoë".encode().decode("latin-1"), 33432: "CC BY 4.0"}
    assert b"serial-123" not in made.data


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sizes": [(0, 9)]}, "from 1 to"),
        ({"sizes": [(9, 100_000)]}, "from 1 to"),
        ({"sizes": (9, 9)}, "pairs"),
        ({"quality": 101}, "quality"),
        ({"format": "bmp"}, "format"),
        ({"fill": "whiet"}, "colour"),
        ({"crop_model": __file__}, "not an iconic-crop model"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(BadInput, match=cause):
        crop.thumbnails(data.coffee(), **options)


def test_a_model_in_a_newer_format_is_refused(tmp_path, monkeypatch):
    file = model.load_file("learned")
    with monkeypatch.context() as future:
        future.setattr(model_file, "FORMAT_VERSION", 2)
        (tmp_path / "model.npz").write_bytes(file.to_bytes())
    with pytest.raises(BadInput, match="newer format"):
        crop.suggest(data.coffee(), crop_model=tmp_path / "model.npz")


def test_the_one_photo_functions_need_no_spark_and_paper_cues_no_network():
    script = """
import sys, numpy, crop, iconic
photo = numpy.zeros((30, 40, 3), "u1")
crop.thumbnails(photo, cues="paper"), iconic.find_subject(photo, cues="paper")
print("onnxruntime" in sys.modules)
crop.thumbnails(photo), iconic.find_subject(photo)
print("pyspark" in sys.modules)
"""
    assert run(sys.executable, "-c", script).stdout.split() == ["False", "False"]
