#include "gpu.h"
extern "C" {
__device__ float __nv_sinf(float), __nv_expf(float), __nv_powf(float, float), __nv_erff(float);
__device__ double __nv_sin(double), __nv_exp(double), __nv_pow(double, double), __nv_erf(double);
}
KERNEL singles(const float *in, float *out) {
  float x = in[gid()], *o = out + 4 * gid();
  o[0] = __nv_sinf(x * 4096); o[1] = __nv_expf(x); o[2] = __nv_powf(x * x, x); o[3] = __nv_erff(x);
}
KERNEL doubles(const double *in, double *out) {
  double x = in[gid()], *o = out + 4 * gid();
  o[0] = __nv_sin(x * 0x1p40); o[1] = __nv_exp(x); o[2] = __nv_pow(x * x, x); o[3] = __nv_erf(x);
}
