"""Turns a file's bytes into text."""

import re

import charset_normalizer

_UNICODE = ["utf_8", "utf_16"]
# A few words are too little to choose by, so Western Europe's stands unless it makes a mess of them.
_CODE_PAGES = (["cp1252"], 0.4), (["cp1250", "cp1251", "cp932", "gb18030", "cp949"], 1.0)
_TELLING_LINE = re.compile(rb"[^\r\n\x80-\xff]{0,80}+[\x80-\xff][^\r\n]{0,200}+")
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4}|(?:[\x81-\x9f][\x40-\xff]){2}")  # in which whole words are not ASCII
_ASCII_AND_UNITS = bytes(range(128)) + "°µ²³¹".encode("cp1252")
_SAMPLE_BYTES = 2**16


def text_of(content: bytes) -> str:
    """Return the text of a file in UTF-8, UTF-16 or a code page of Windows, without its byte order mark."""
    # A table of numbers is in no language, so the library is given no sample to judge the prose by.
    # It then takes the first encoding that fits all the bytes.
    is_wide = b"\0" in content[:_SAMPLE_BYTES] or content.startswith((b"\xff\xfe", b"\xfe\xff"))
    if not is_wide and content.isascii():
        return content.decode()
    matches = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=0, threshold=100, cp_isolation=_UNICODE[: 1 + is_wide], preemptive_behaviour=False
    )
    if (best := matches.best()) is not None:
        return str(best)
    return content.decode(_code_page_of(content), errors="replace")


def _code_page_of(content: bytes) -> str:
    """Return the code page that makes the most sense of the words that are not ASCII."""
    # Most instruments' files have only the signs of units, which spares the slow search.
    if not content.translate(None, _ASCII_AND_UNITS):
        return "cp1252"
    first = re.search(rb"[\x80-\xff]", content)
    start = max(0, first.start() - 80) if first else 0
    words = b"\n".join(_TELLING_LINE.findall(content[start : start + _SAMPLE_BYTES]))
    for encodings, most_mess in _CODE_PAGES[bool(_OTHER_SCRIPT.search(words)) :]:
        matches = charset_normalizer.from_bytes(
            words, threshold=most_mess, cp_isolation=encodings, preemptive_behaviour=False, enable_fallback=False
        )
        if (best := matches.best()) is not None:
            return best.encoding
    return "cp1252"
