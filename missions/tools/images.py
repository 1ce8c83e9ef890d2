"""An image file, made fit to show to a model."""

from io import BytesIO
from typing import TYPE_CHECKING

from missions.brain.parts import Image
from missions.tools.plain_text import Unreadable

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

# Providers scale a longer side down themselves, and refuse a request of more than about 30 MB.
LONGEST_SIDE, LARGEST_BYTES = 1568, 400_000
MAX_PIXELS = 80_000_000


def as_image(content: bytes) -> Image | None:
    """None unless it is a PNG, JPEG, GIF or WebP, whatever it is called."""
    if b"\0" not in content[:1024]:
        return None
    from PIL import Image as Pillow
    from PIL import ImageOps, UnidentifiedImageError

    try:
        with Pillow.open(BytesIO(content), formats=["PNG", "JPEG", "GIF", "WEBP"]) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Pillow.DecompressionBombError
            opened.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            upright = ImageOps.exif_transpose(opened).convert("RGBA")
    except UnidentifiedImageError:
        return None
    except Pillow.DecompressionBombError:
        raise Unreadable(f"The image is too large: the limit is {MAX_PIXELS // 10**6} million pixels.") from None
    except (OSError, ValueError, SyntaxError):
        raise Unreadable("The image is damaged and can't be read.") from None
    return fitted(upright)


def fitted(picture: "Picture") -> Image:
    from PIL import Image as Pillow

    upright = picture.convert("RGBA")
    upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    # On white, as in a browser: dark lines on a clear ground would be lost on black.
    shown = Pillow.alpha_composite(Pillow.new("RGBA", upright.size, "white"), upright).convert("RGB")
    for kind, options in (("png", {}), ("jpeg", {"quality": 85}), ("jpeg", {"quality": 50})):
        shown.save(saved := BytesIO(), kind, **options)
        if saved.tell() <= LARGEST_BYTES:
            break
    return Image(saved.getvalue(), f"image/{kind}", *shown.size)
