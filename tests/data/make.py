"""Writes the binary samples in this folder. It needs NumPy and SciPy: python3 tests/data/make.py"""
import gzip
import random
import struct
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import scipy.sparse

HERE = Path(__file__).resolve().parent
X = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 120]])
Y = np.array([7, 3, 3, 7])


def npz(name, save=np.savez, **arrays):
    save(HERE / "npz" / f"{name}.npz", **arrays)


npz("f4", x=X.astype("<f4") / -4, y=Y.astype("<i8"))
npz("f8-deflated", np.savez_compressed, x=X / -4, y=Y.astype("<f8")[:, None])
npz("f2-fortran", x=np.asfortranarray(X.astype("<f2") / -4), y=Y.astype("u1"))
npz("f8-big-endian", X=(X / -4).astype(">f8"), Y=Y.astype(">i2"))
npz("i1-text", x=-X.astype("i1"), y=np.array(["né", "日本", "né", "a"]))
npz("u2-bytes", x=X.astype("<u2") * 500, y=np.array([b"cat", b"ox", b"ox", b"cat"]))
npz("bool", x=X % 2 == 0, y=Y == 7)
npz("images-fortran", np.savez_compressed, x=np.asfortranarray(np.arange(12, dtype="<i4").reshape(2, 2, 3)),
    y=np.asfortranarray([[0.5, 1], [2, 3]]))
npz("only-x", x=X[:2] / 2)
npz("vector", x=np.array([1.5, 2.5]), y=np.array([0.25, 8]))
npz("nan", x=np.array([[1, 2], [3, np.nan]]), y=Y[:2])
npz("objects", x=X, y=Y.astype(object))
npz("complex", x=X.astype(complex), y=Y)
npz("both-splits", x_train=X / -4, y_train=Y, x_test=X[:2], y_test=Y[:2])
npz("constant", x=np.array([[0, 1, 5], [0, 2, 5], [0, 300, 5], [0, 4, 5]]), y=Y)
npz("positions", x=X, y=np.array([[0, 1, 2], [-100, 4, 0], [1, 1, -1], [2, 0, 0]]))
scipy.sparse.save_npz(HERE / "npz/sparse.npz", scipy.sparse.csr_matrix(X))
npz("short-y", x=X, y=Y[:3])
with mock.patch.object(zipfile, "ZIP64_LIMIT", 10):  # as if the arrays were of many gigabytes
    npz("zip64", x=X / -4, y=Y)
with zipfile.ZipFile(HERE / "npz/absurd.npz", "w") as archive, archive.open("x.npy", "w") as member:
    np.lib.format.write_array_header_2_0(member, {"descr": "<f4", "fortran_order": False, "shape": (2**40, 2**40)})

IMAGES = struct.pack(">4I", 0x803, 3, 2, 3) + bytes(range(0, 256, 15))
(HERE / "idx/images").write_bytes(IMAGES)
(HERE / "idx/images.gz").write_bytes(gzip.compress(IMAGES, mtime=0))
(HERE / "idx/labels").write_bytes(struct.pack(">2I", 0x801, 3) + bytes([2, 0, 1]))
(HERE / "cifar/batch.bin").write_bytes(b"".join(bytes([label]) + bytes((label + i) % 251 for i in range(3072))
                                                for label in (9, 4)))


def frame(start, size=None):
    """As tests/fuzz/network.c reads them."""
    size = len(start) if size is None else size
    return size.to_bytes(3, "little") + start.ljust(min(size, 255), b"x")


def header(*sizes):
    return struct.pack("<2I7Q", 5, 1, len(sizes), *sizes, *[0] * (6 - len(sizes)))


(HERE / "frames/small").write_bytes(frame(header()) + frame(header(3, 0, 2) + b"abcde"))
(HERE / "frames/large").write_bytes(frame(header(8193, 1, 2**18 + 5) + b"a") + frame(b"", 8193) + frame(b"", 2**18) +
                                    frame(b"", 5))
for name, address, end in ("unix", "head:5555", "\n"), ("windows", "[::1]:80", "\r\n"):
    (HERE / "join_file" / name).write_bytes(end.join([
        "sspfw-join-file 1", f"address {address}", f"server_public_key {'01' * 32}", f"process_secret_key {'ef' * 32}",
        ""]).encode())

# For each job of tests/fuzz/served.c, edits that set small values.
(HERE / "served").mkdir(exist_ok=True)
for job in range(10):
    rng = random.Random(job)
    edits = [struct.pack("<4BIQ", *(rng.randrange(n) for n in (5, 4, 11, 6, 256, 5))) for _ in range(12)]
    (HERE / "served" / f"job{job}").write_bytes(bytes([job, job]) + b"".join(edits))
