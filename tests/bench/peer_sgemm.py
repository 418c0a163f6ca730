"""Prints OpenBLAS's best rate on square float32 products, as JSON: peer_sgemm.py THREADS"""
import ctypes
import json
import sys
import time

SIZE, ROUNDS = 1024, 20
ROW_MAJOR, NO_TRANSPOSE = 101, 111


def main() -> None:
    blas = ctypes.CDLL("libopenblas.so.0")
    blas.openblas_set_num_threads(int(sys.argv[1]))
    a, b, c = ((ctypes.c_float * SIZE ** 2)() for _ in range(3))
    a[:] = b[:] = [0.5] * SIZE ** 2
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        blas.cblas_sgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, SIZE, SIZE, SIZE, ctypes.c_float(1), a, SIZE, b, SIZE,
                         ctypes.c_float(0), c, SIZE)
        times.append(time.perf_counter() - start)
    if c[0] != SIZE / 4:
        sys.exit("cblas_sgemm gave a wrong product")
    print(json.dumps({"gflops": 2 * SIZE ** 3 / min(times) / 1e9}))


if __name__ == "__main__":
    main()
