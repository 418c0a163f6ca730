"""A few blank images in the IDX and CIFAR formats, so that an example costs no real data."""
CIFAR_FILES = [f"data_batch_{number}.bin" for number in range(1, 6)] + ["test_batch.bin"]


def write_images(case, train_rows=64):
    for name in CIFAR_FILES:
        case.write(f"images/{name}", b"".join(bytes([label]) + bytes(3 * 32 * 32) for label in range(10)))
    for name, rows in ("train", train_rows), ("t10k", 16):
        count, side = rows.to_bytes(4, "big"), (28).to_bytes(4, "big")
        case.write(f"images/{name}-images-idx3-ubyte", b"\0\0\x08\x03" + count + 2 * side + bytes(rows * 28 * 28))
        case.write(f"images/{name}-labels-idx1-ubyte", b"\0\0\x08\x01" + count + bytes(i % 10 for i in range(rows)))
