// CUDA's headers would declare these. Without them the example needs nothing of the toolkit but libdevice and ptxas.
extern "C" __attribute__((device)) float __nv_sinf(float), __nv_expf(float);

extern "C" __attribute__((global)) void wave(float *samples, int count) {
    int index = __nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
    if (index < count) samples[index] = __nv_sinf(samples[index]) * __nv_expf(-samples[index]);
}
