"""One spelling for each category that people typed in several ways, such as a site or a network."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable


def split_words(text: str) -> list[str]:
    """Ignore case, accents, character width, padding zeros, and punctuation between words."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    spaced = re.sub(r"(?<!\d)[.,;:'_]|[.,;:'_](?!\d)|(?<=\w)-(?=\w)", " ", letters)
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", spaced).split()


def unify_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Return, for each of `texts`, the commonest text with the same words."""
    counts = Counter(texts)
    keys = {
        text: re.sub(r"(?<!\d) | (?!\d)", "", " ".join(split_words(text)))
        for text in sorted(counts, key=lambda text: (-counts[text], len(text), text))
    }
    spellings: dict[str, str] = {}
    return {text: spellings.setdefault(key, text) for text, key in keys.items()}
