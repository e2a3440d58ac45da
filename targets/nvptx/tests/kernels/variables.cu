// A variable in every address space, a method, a parameter by value and an inlined call.
#include "gpu.h"

__device__ int counter = 3;
__constant__ float scale[2] = {1, 2};
static __device__ __attribute__((always_inline)) float twice(float x) { return x * 2; }

struct Pair {
    int low;
    float high[3];
    __device__ float sum(int count) const {
        float total = 0;
        for (int i = 0; i < count; i++) total += twice(high[i]);
        return total;
    }
};

extern "C" __global__ void kernel(float *out, Pair pair) {
    __shared__ int tile[32];
    int lane = __nvvm_read_ptx_sreg_tid_x();
    tile[lane] = counter;
    out[lane] = pair.sum(tile[lane]) * scale[lane & 1];
}
