"""Whether a growing text holds a string, in a time that hardly depends on the text's length."""

from collections import defaultdict

_BLOCK = 1024  # bytes
_GRAM = 4  # bytes
_OPENING = 16  # bytes of a string by which blocks are picked
_BUCKETS = 1 << 16  # grams share these, so that the index stays small whatever the text
_PLAIN_SEARCHES = 500  # indexing a text takes about as long as this many searches through all of it


def _buckets_of(text: bytes) -> set[int]:
    return {hash(text[at : at + _GRAM]) % _BUCKETS for at in range(len(text) - _GRAM + 1)}


class SubstringIndex:
    """The text is cut into blocks, and only those that hold every gram of a string's opening are searched."""

    def __init__(self) -> None:
        self._text = bytearray()
        self._searches = 0
        self._indexed = 0  # blocks
        self._blocks_with: dict[int, int] = defaultdict(int)  # by bucket, with a bit for each block

    def add(self, text: str) -> None:
        self._text += text.encode(errors="surrogatepass")

    def __contains__(self, string: str) -> bool:
        self._searches += 1
        if self._searches > _PLAIN_SEARCHES:
            self._index_new_blocks()
        wanted = string.encode(errors="surrogatepass")
        if self._text.find(wanted, self._indexed * _BLOCK) >= 0:
            return True
        blocks = (1 << self._indexed) - 1
        for bucket in _buckets_of(wanted[:_OPENING]):
            blocks &= self._blocks_with[bucket]
        while blocks:
            block = blocks.bit_length() - 1
            if self._text.find(wanted, block * _BLOCK, (block + 1) * _BLOCK + len(wanted)) >= 0:
                return True
            blocks ^= 1 << block
        return False

    def _index_new_blocks(self) -> None:
        # A string may begin at the very end of a block, so a block's grams reach into the next one.
        while (end := (self._indexed + 1) * _BLOCK + _OPENING) <= len(self._text):
            bit = 1 << self._indexed
            for bucket in _buckets_of(bytes(self._text[self._indexed * _BLOCK : end])):
                self._blocks_with[bucket] |= bit
            self._indexed += 1
