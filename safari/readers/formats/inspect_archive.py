"""Inspect's `.eval` files: a zip of JSON members, packed with deflate or zstd."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from itertools import islice

from safari.errors import InputError
from safari.readers.bytes import limits, unpacking
from safari.readers.bytes.parsing import exact, lenient
from safari.readers.bytes.source import Source
from safari.readers.formats.inspect_ai import read_sample
from safari.readers.values import Json, as_dict
from safari.trajectory import LabelledRun

_ZSTD_METHOD = 93  # zipfile reads it only from Python 3.14
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and of the extra field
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
        data = _unpacked(archive, member, source)
        try:
            return as_dict(exact(data))
        except ValueError:
            ((_, value),) = lenient(unpacking.decode(data)[0])
            return as_dict(value)
    except (InputError, RecursionError, MemoryError):
        raise
    except Exception as error:  # as above
        source.loss(f"skipped the damaged member {member.filename} ({error})")
        return {}


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo, source: Source) -> bytes:
    """No more than the size that the member declares, which has been held against the limit."""
    if member.compress_type != _ZSTD_METHOD:
        with archive.open(member) as file:
            return file.read(member.file_size)
    source.stream.seek(member.header_offset)
    source.stream.seek(sum(_LOCAL_HEADER.unpack(source.stream.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
    packed = io.BytesIO(source.stream.read(min(member.compress_size, unpacking.size(source.stream))))
    return b"".join(islice(unpacking.unzstd(source, packed), member.file_size // unpacking.CHUNK + 1))
