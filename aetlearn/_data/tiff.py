"""The kinds of TIFF sample that Pillow opens, but does not read as they were meant."""

from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile

_WHITE_IS_ZERO, _PLANAR = 0, 2
_UNSIGNED, _SIGNED = 1, 2
_ADVICE = "load it with another library and pass arrays"


def drops_bands(image: Image.Image) -> bool:
    if not isinstance(image, TiffImageFile):
        return False
    return bool(image.tag_v2.get(ExifTags.Base.SamplesPerPixel, 1) > len(image.getbands()))


def refuse_misread_samples(image: Image.Image) -> None:
    if not isinstance(image, TiffImageFile):
        return
    tags = image.tag_v2
    bits = tags.get(ExifTags.Base.BitsPerSample, (1,))[0]
    kind = tags.get(ExifTags.Base.SampleFormat, (_UNSIGNED,))[0]
    planar = tags.get(ExifTags.Base.PlanarConfiguration) == _PLANAR and len(image.getbands()) > 1
    if planar and bits > 8 and image.info.get("compression") == "raw":
        raise ValueError(f"Pillow misreads its separate planes of {bits} bits; {_ADVICE}")
    if (bits, kind) in ((8, _SIGNED), (32, _UNSIGNED)) and image.mode in ("L", "I"):
        low, high = image.getextrema()
        if low < 0 or (bits == 8 and high > 127):  # type: ignore[operator]
            raise ValueError(f"Pillow gives its {bits}-bit values the wrong sign; {_ADVICE}")


def value_of_black_if_inverted(image: Image.Image) -> int | None:
    """Pillow inverts a TIFF in which zero is white only if it has 8 bits or fewer."""
    if not (isinstance(image, TiffImageFile) and image.mode[0] in "IF"):
        return None
    if image.tag_v2.get(ExifTags.Base.PhotometricInterpretation) != _WHITE_IS_ZERO:
        return None
    if image.mode == "F":
        raise ValueError("zero is white in it, and floats have no value for black; invert it")
    return 2 ** image.tag_v2[ExifTags.Base.BitsPerSample][0] - 1
