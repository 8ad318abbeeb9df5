import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance

from aetlearn import recipes
from aetlearn.transforms import (
    Affine,
    Color,
    Compose,
    CropAndFlip,
    ElasticWarp,
    GANInduced,
    ImageView,
    NonParametric,
    Projective,
    SparseRows,
    VectorNoise,
    WordSample,
)

GEOMETRIC = [
    family(target=target)
    for family in (Affine, Projective)
    for target in ("auto", "matrix", "standardized")
]
GEOMETRIC += [recipes.cifar10_aet(name).transformation for name in ("affine", "projective")]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def pillow_warp(image, source_points, target_points):
    """Warp so that four points in pixels move to four others."""
    equations, values = [], []
    for (x, y), (u, v) in zip(target_points, source_points, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
        values += [u, v]
    picture = Image.fromarray(image)
    options = (
        Image.Transform.PERSPECTIVE,
        np.linalg.solve(equations, values),
        Image.Resampling.BILINEAR,
    )
    return np.asarray(picture.transform(picture.size, *options, fillcolor=-1))


def rotation(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


@pytest.mark.parametrize("family", [Affine(), Projective()], ids=repr)
@pytest.mark.parametrize("height, width", [(32, 32), (24, 40)])
def test_warps_agree_with_pillow(family, height, width):
    images = torch.rand(8, 1, height, width)
    warped, parameters = family(images)
    size = np.array([width, height])
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size / 2
    for image, ours, p in zip(images.numpy(), warped.numpy(), parameters.numpy(), strict=True):
        if isinstance(family, Affine):
            linear = p[3] * rotation(p[0]) @ [[1, np.tan(np.radians(p[4]))], [0, 1]]
            source, target = corners, corners @ linear.T + p[1:3] * size
        else:
            source = corners @ np.linalg.inv(p[1] * rotation(90 * p[0])).T
            target = corners + p[2:].reshape(4, 2) * size
        expected = pillow_warp(image[0], source + size / 2, target + size / 2)
        inside = expected >= 0
        assert inside.mean() > 0.2
        np.testing.assert_allclose(ours[0][inside], expected[inside], atol=1e-3)


def test_rotation_does_not_shear_a_wide_image():
    y, x = np.mgrid[:24, :96]
    disc = torch.tensor((y - 11.5) ** 2 + (x - 47.5) ** 2 < 80).float()[None, None]
    turned = Affine().apply(disc, torch.tensor([[90.0, 0, 0, 1, 0]]))
    torch.testing.assert_close(turned, disc, atol=1e-4, rtol=0)


def test_default_ranges_are_the_papers():
    images = torch.zeros(20_000, 1, 1, 1)
    affine, projective = Affine().sample(images), Projective().sample(images)
    np.testing.assert_allclose(affine.amin(0), [-180, -0.2, -0.2, 0.7, -30], rtol=0.01)
    np.testing.assert_allclose(affine.amax(0), [180, 0.2, 0.2, 1.3, 30], rtol=0.01)
    np.testing.assert_allclose(projective.amin(0), [0, 0.8, *[-0.125] * 8], rtol=0.01)
    np.testing.assert_allclose(projective.amax(0), [3, 1.2, *[0.125] * 8], rtol=0.01)
    np.testing.assert_allclose(projective[:, 0].long().bincount(), 5000, rtol=0.05)


@pytest.mark.parametrize("family", GEOMETRIC, ids=repr)
def test_decoding_the_target_gives_the_same_warp(family):
    parameters = family.sample(torch.zeros(50, 1, 1, 1))
    targets = family.encode(parameters)
    if isinstance(family, Affine) and family.target == "standardized":
        targets = targets.atanh()
    decoded = family.decode(targets)
    assert decoded.shape == (50, family.n_parameters)
    torch.testing.assert_close(family.matrix(decoded), family.matrix(parameters), atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", [Affine(target="matrix"), Projective(target="matrix")], ids=repr)
def test_matrix_loss_is_the_mean_squared_error_of_the_free_entries(family):
    drawn, guessed = (family.sample(torch.zeros(5, 1, 1, 1)) for _ in range(2))
    expected = ((family.matrix(drawn) - family.matrix(guessed)) ** 2).sum((1, 2)) / family.n_outputs
    torch.testing.assert_close(family.loss(family.encode(guessed), drawn), expected)


@pytest.mark.parametrize(
    "family", [Projective(target="standardized"), recipes.imagenet_aet().transformation]
)
def test_standardized_homographies_have_unit_variance(family):
    """The ImageNet constants are what the authors measured on their own draws."""
    targets = family.encode(family.sample(torch.zeros(1).expand(20_000, 1, 224, 224)))
    np.testing.assert_allclose(targets.mean(0), 0, atol=0.05)
    np.testing.assert_allclose(targets.std(0), 1, atol=0.05)


def test_the_authors_target_is_what_pillow_warps_by(photos):
    family, picture = recipes.cifar10_aet().transformation, Image.fromarray(photos[0])
    picture = picture.resize((32, 32), Image.Resampling.BICUBIC)
    images = torch.tensor(np.array(picture)).movedim(2, 0).expand(8, 3, 32, 32) / 255
    warped, drawn = family(images)
    mean, std = np.array([0, 0, 16, 0, 0, 16, 0, 0]), np.array([1, 1, 20, 1, 1, 20, 0.015, 0.015])
    for ours, target in zip(warped, family.encode(drawn).numpy(), strict=True):
        options = Image.Transform.PERSPECTIVE, (mean + std * target).tolist()
        pillows = picture.transform((32, 32), *options, Image.Resampling.BILINEAR, fillcolor="grey")
        assert np.median(abs(np.array(pillows) - 255 * ours.movedim(0, 2).numpy())) < 1


def test_whole_pixels():
    images = torch.zeros(1).expand(2000, 1, 16, 32)
    shifts = Affine(whole_pixels=True).sample(images)[:, 1:3] * torch.tensor([32, 16])
    assert [set(column.round(decimals=3).tolist()) for column in shifts.T] == [
        {*range(-6, 7)},
        {*range(-3, 4)},
    ]
    family = Projective(whole_pixels=True, quarter_turns=False)
    drawn = family.sample(images)
    corner = family.matrix(drawn) @ torch.ones(3)
    shifts = (corner[:, :2] / corner[:, 2:] - drawn[:, 1:2]) * torch.tensor([16, 8])
    assert [set(column.round(decimals=2).tolist()) for column in shifts.T] == [
        {*range(-4, 5)},
        {*range(-2, 3)},
    ]


@pytest.mark.parametrize("target", [([0] * 8, [0] * 8), ([0] * 8, [1] * 7), (0, 1), "inverse"])
def test_a_bad_target_is_named(target):
    with pytest.raises(ValueError, match="target"):
        Projective(target=target)(torch.zeros(2, 1, 4, 4))


@pytest.mark.parametrize(
    "enhancer, factors",
    [(ImageEnhance.Brightness, [0.6, 1, 1]), (ImageEnhance.Contrast, [1, 0.6, 1])],
)
def test_color_agrees_with_pillow(photos, enhancer, factors):
    grey = photos[0, :, :, 0]
    ours = Color().apply(torch.tensor(grey).float()[None, None], torch.tensor([factors]))
    np.testing.assert_allclose(ours[0, 0], enhancer(Image.fromarray(grey)).enhance(0.6), atol=1.3)


def test_no_saturation_is_grey():
    images = torch.rand(1, 3, 4, 4)
    grey = Color().apply(images, torch.tensor([[1.0, 1, 0]]))
    torch.testing.assert_close(grey, images.mean(1, keepdim=True).expand_as(images))


def test_composition_applies_in_order_and_adds_losses():
    images, both = torch.rand(4, 3, 8, 8), Compose([Affine(), Color()])
    result, (first, second) = both(images)
    torch.testing.assert_close(result, Color().apply(Affine().apply(images, first), second))
    torch.testing.assert_close(result, both.apply(images, torch.cat([first, second], 1)))
    outputs = torch.randn(4, both.n_outputs)
    expected = Affine().loss(outputs[:, :-3], first) + Color().loss(outputs[:, -3:], second)
    torch.testing.assert_close(both.loss(outputs, [first, second]), expected)


def test_image_distance_is_zero_at_the_true_warp():
    images = torch.rand(3, 1, 10, 10)
    family = NonParametric(lambda x: torch.cat([x[..., 1:], x[..., -1:]], 3), grid_size=2)
    shifted, drawn = family(images)
    one_pixel = torch.tensor([[0.1] * 4 + [0.0] * 4] * 3) / family.decode(torch.ones(1))
    assert family.loss(one_pixel, drawn).max() < 1e-8
    expected = ((images - shifted) ** 2).mean((1, 2, 3)) / images.var()
    torch.testing.assert_close(family.loss(0 * one_pixel, drawn), expected)


def test_image_view_never_mirrors_and_can_be_switched_off():
    ramps = torch.linspace(0, 1, 16).expand(200, 3, 16, 16)
    views = ImageView(warp=1)(ramps)
    assert (views[..., 8:].mean((1, 2, 3)) > views[..., :8].mean((1, 2, 3))).all()
    assert torch.equal(ImageView(warp=1, strength=0)(ramps), ramps)


def test_crop_and_flip_gives_crops_of_the_padded_image():
    image = torch.rand(1, 1, 6, 6)
    padded = torch.nn.functional.pad(image, (1, 1, 1, 1))[0]
    crops = [padded[:, y : y + 6, x : x + 6] for y in range(3) for x in range(3)]
    expected = {crop.numpy().tobytes() for crop in crops + [crop.flip(2) for crop in crops]}
    assert {
        view.numpy().tobytes() for view in CropAndFlip(1)(image.expand(400, 1, 6, 6))
    } == expected


def test_word_sample_keeps_a_documents_own_words():
    rows = SparseRows(torch.tensor([0, 100, 100, 104]), torch.arange(104), torch.ones(104))
    sample = WordSample(n_words=10)(rows)
    columns, kept = sample.columns.view(3, 10), sample.values.view(3, 10) > 1e-6
    assert kept.sum(1).tolist() == [10, 0, 2]
    assert len(columns[0].unique()) == 10 and columns[0].max() < 100 <= columns[2].min()
    torch.testing.assert_close(sample.values.view(3, 10).norm(dim=1), torch.tensor([1.0, 0, 1]))


@pytest.mark.parametrize(
    "family, name",
    [
        (Affine(scale=(2, 1)), "scale"),
        (Projective(target="x"), "target"),
        (Color(-1), "brightness"),
    ],
)
def test_bad_ranges_are_named(family, name):
    with pytest.raises(ValueError, match=name):
        family(torch.rand(2, 3, 4, 4))


def test_spare_slots_favour_no_word():
    rows = SparseRows(torch.arange(0, 4001, 4), torch.arange(4).repeat(1000), torch.ones(4000))
    np.testing.assert_allclose(WordSample()(rows).columns.bincount(), 7500, rtol=0.05)


@pytest.mark.parametrize(
    "function, name, value",
    [
        (Affine(), "fill", "black"),
        (Projective(), "shift", 0.5),
        (Color(), "saturation", 2),
        (NonParametric(), "grid_size", 1),
        (ElasticWarp(), "strength", -1),
        (GANInduced(lambda images, noise: images), "n_latent", 0),
        (ImageView(), "color", -1),
        (CropAndFlip(), "padding", -1),
        (VectorNoise(), "std", -1),
    ],
)
def test_a_parameter_that_turns_bad_after_use_is_named(function, name, value):
    images = torch.rand(2, 3, 4, 4)
    function(images)
    with pytest.raises(ValueError, match=name):
        function.set_params(**{name: value})(images)
