"""Inspect's `.eval` files: a zip of JSON members, packed with deflate or zstd."""

import re
import sys
from collections.abc import Iterator

from safari.readers.bytes import limits, unpacking
from safari.readers.bytes.parsing import parse_one
from safari.readers.bytes.source import Source
from safari.readers.formats.harnesses.inspect_ai import read_sample
from safari.readers.values import Json, as_dict
from safari.trajectory import LabelledRun

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

_HEADERS = ("header.json", "_journal/start.json")


def read_archive(source: Source) -> Iterator[LabelledRun]:
    try:
        archive = zipfile.ZipFile(source.stream)
    except Exception as error:  # zipfile's errors on damaged data have no common base
        raise source.error(f"damaged zip archive ({error})") from error
    with archive:
        members = {member.filename: member for member in archive.infolist()}  # a retried sample's last copy
        header = next((members[name] for name in _HEADERS if name in members), None)
        samples = [name for name in members if name.startswith("samples/") and name.endswith(".json")]
        if header is None and not samples:
            raise source.error("this zip archive is not an Inspect log; unpack it and name the folder")
        most = limits.unpacked_limit(unpacking.size(source.stream))
        if sum(member.file_size for member in members.values()) > most:
            raise source.error(f"it unpacks to more than the limit of {limits.megabytes(most)}")
        evaluation = as_dict(_member(archive, header, source).get("eval")) if header else {}
        for name in sorted(
            samples, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
        ):
            if sample := _member(archive, members[name], source):
                yield read_sample(sample, evaluation)


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: Source) -> Json:
    try:
        with archive.open(member) as file:  # the size that it declares has been held against the limit
            return as_dict(parse_one(file.read(member.file_size)))
    except (RecursionError, MemoryError):
        raise
    except Exception as error:  # as above
        source.lose_record(f"skipped the damaged member {member.filename} ({error})")
        return {}
