"""Writes a shared cache as macOS has, around one 64-bit Mach-O library."""
import struct

PAGE = 0x1000
HEADER_SIZES = {11: 0x140, 12: 0x1c8, 13: 0x200}


def commands(library):
    offset = 32
    for _ in range(struct.unpack_from("<I", library, 16)[0]):
        kind, size = struct.unpack_from("<II", library, offset)
        yield kind, library[offset + 8:offset + size]
        offset += size


def cache_file(macos, uuid, address, contents, fields=()):
    """A file with one mapping. `fields` has the offset, format and values of whatever else its first page holds."""
    page = bytearray(PAGE)
    size = HEADER_SIZES[macos]
    for offset, layout, *values in [(0, "16s", b"dyld_v1  arm64e"), (0x10, "II", size, 1), (0x58, "16s", uuid),
                                    (size, "QQQ", address, len(contents), PAGE), *fields]:
        struct.pack_into("<" + layout, page, offset, *values)
    return bytes(page) + contents


def local_symbols(macos, whole):
    symbols, count, names, names_size = next(struct.unpack("<4I", body) for kind, body in commands(whole) if kind == 2)
    entry = struct.pack("<QII" if macos > 11 else "<III", 0, 0, count)
    start = 24 + len(entry)
    return (struct.pack("<6I", start, count, start + 16 * count, names_size, 24, 1) + entry
            + whole[symbols:symbols + 16 * count] + whole[names:names + names_size])


def write_cache(macos, stripped, whole, uuid):
    """Each file's bytes by its suffix. The library keeps the addresses it has, and `whole` its local symbols."""
    segments = {body[:16].rstrip(b"\0"): struct.unpack_from("<QQQ", body, 16)
                for kind, body in commands(stripped) if kind == 0x19}
    base, (link_address, _, link_offset) = segments[b"__TEXT"][0], segments[b"__LINKEDIT"]
    image = [(0x88, "QQ", 0x400, 1), (0x400, "16sQ", uuid, base)]
    table = local_symbols(macos, whole)
    if macos == 11:
        return {"": cache_file(macos, b"main", base, stripped, [*image, (0x48, "QQ", PAGE + len(stripped), len(table))])
                + table}
    suffix = ".1" if macos == 12 else ".01.dyldlinkedit"
    parts = [(0x188, "II16s", 0x500, 1, b"symbols"), (0x500, "16sQ32s", b"part", 0, suffix.encode() * (macos > 12))]
    return {"": cache_file(macos, b"main", base, stripped[:link_offset], image + parts),
            suffix: cache_file(macos, b"part", link_address, stripped[link_offset:]),
            ".symbols": cache_file(macos, b"symbols", 0, table, [(0x48, "QQ", PAGE, len(table))])}
