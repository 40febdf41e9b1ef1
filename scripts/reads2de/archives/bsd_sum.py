"""The checksum of BSD `sum`, which Ensembl publishes."""

from pathlib import Path

from reads2de.core.jit import kernel


def compute_bsd_sum(path: Path) -> tuple[int, int]:
    """Return the 16-bit checksum, and the size in blocks of 1,024 bytes."""
    total = 0
    with path.open("rb") as stream:
        while chunk := stream.read(1 << 22):
            total = _rotate_and_add(total, chunk)
    return total, -(-path.stat().st_size // 1024)


@kernel()
def _rotate_and_add(total: int, chunk: bytes) -> int:
    for byte in chunk:
        total = ((total >> 1) + ((total & 1) << 15) + byte) & 0xFFFF
    return total
