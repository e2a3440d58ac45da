"""Has numba-cuda compile a dozen kernels with whichever libNVVM it finds: `kernels.py FOLDER [ROUNDS]`.

Each kernel runs as one block of 64 threads on `out` and `x`. The folder gets NAME.ptx, and what numpy says that `out`
must then hold as NAME.expected. It prints each kernel's least time in libNVVM, and then the path of that library.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
from numba import cuda, float32, float64, int64
from numba.cuda.cudadrv import nvvm

X = np.linspace(0.25, 4, 64)
KERNELS = []


def kernel(expected, **options):
    return lambda function: KERNELS.append((function, np.resize(expected, 64), options))


def first(value):
    return [value] + [0] * 63


@kernel(2.5 * X + 1)
def saxpy(out, x):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = 2.5 * x[i] + 1


@kernel((np.roll(X, 1) + 2 * X + np.roll(X, -1)) / 4)
def stencil(out, x):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        out[i] = (x[i - 1] + 2 * x[i] + x[(i + 1) % x.size]) / 4


@kernel(first(X.sum()))
def reduction(out, x):
    tile = cuda.shared.array(64, float64)
    i, step = cuda.threadIdx.x, 32
    tile[i] = x[i]
    while step > 0:
        cuda.syncthreads()
        if i < step:
            tile[i] += tile[i + step]
        step //= 2
    if i == 0:
        out[0] = tile[0]


@kernel((X.reshape(8, 8) @ X.reshape(8, 8)).ravel())
def product(out, x):
    row, column = divmod(cuda.grid(1), 8)
    total = 0.0
    for k in range(8):
        total += x[8 * row + k] * x[8 * k + column]
    out[8 * row + column] = total


@kernel(np.bincount((X * 3).astype(int), minlength=64))
def histogram(out, x):
    cuda.atomic.add(out, int(x[cuda.grid(1)] * 3), 1.0)


@kernel(first(X.max()))
def maximum(out, x):
    cuda.atomic.max(out, 0, x[cuda.grid(1)])


@kernel(np.exp(-X) * np.log(X) + np.sqrt(X) + X**1.5)
def mathematics(out, x):
    value = x[cuda.grid(1)]
    out[cuda.grid(1)] = math.exp(-value) * math.log(value) + math.sqrt(value) + value**1.5


@kernel(np.sin(X) / np.sqrt(X), fastmath=True)
def hurried(out, x):
    value = float32(x[cuda.grid(1)])
    out[cuda.grid(1)] = math.sin(value) / math.sqrt(value)


@kernel(np.repeat(X.reshape(2, 32).sum(axis=1), 32))
def butterfly(out, x):
    value = x[cuda.grid(1)]
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_xor_sync(0xFFFFFFFF, value, distance)
    out[cuda.grid(1)] = value


@kernel(np.gcd(np.arange(64), 60), lineinfo=True)
def euclid(out, x):
    a, b = int64(cuda.grid(1)), 60
    while b:
        a, b = b, a % b
    out[cuda.grid(1)] = a


@kernel(np.median([np.roll(X, -7 * k) for k in range(5)], axis=0))
def median(out, x):
    window = cuda.local.array(5, float64)
    for k in range(5):
        value, place = x[(cuda.grid(1) + 7 * k) % 64], k
        while place > 0 and window[place - 1] > value:
            window[place] = window[place - 1]
            place -= 1
        window[place] = value
    out[cuda.grid(1)] = window[2]


@kernel(np.abs((X + 1j) ** 2 + X / (2 - 1j)))
def orbit(out, x):
    z = complex(x[cuda.grid(1)], 1)
    out[cuda.grid(1)] = abs(z * z + z.real / (2 - 1j))


@kernel(X * X, debug=True, opt=False)
def debugged(out, x):
    value = x[cuda.grid(1)]
    out[cuda.grid(1)] = value * value


def main():
    folder, rounds, compile_ir, times = Path(sys.argv[1]), int((sys.argv[2:] or [1])[0]), nvvm.compile_ir, []

    def timed(ir, **options):
        for _ in range(rounds):
            start = time.perf_counter()
            ptx = compile_ir(ir, **options)
            times.append(time.perf_counter() - start)
        return ptx

    nvvm.compile_ir = timed
    for function, expected, options in KERNELS:
        times.clear()
        ptx, _ = cuda.compile_ptx(function, (float64[::1], float64[::1]), cc=(8, 0), **options)
        (folder / f"{function.__name__}.ptx").write_text(ptx)
        (folder / f"{function.__name__}.expected").write_bytes(expected.astype("<f8").tobytes())
        print(function.__name__, min(times))
    (folder / "x").write_bytes(X.tobytes())
    print(*{line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libnvvm" in line})


if __name__ == "__main__":
    main()
