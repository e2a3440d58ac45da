// Intrinsics whose effects show only in a sequence. The expected output is that of GCC at -O0: llc loses the `long double`s.
#include <pthread.h>
#include <stdio.h>
#include <x86intrin.h>

typedef unsigned long long u64;
volatile float half = 2.5f;
volatile u64 limbs[8] = {-1, -1, 5, -1, 1, 0, -6, 7};

__attribute__((noinline)) static u64 chains(unsigned char first) {
    u64 r[4], s[4];
    unsigned char carry = first, kept = 0, borrow = 0;
    for (int i = 0; i < 4; i++) {
        carry = _addcarry_u64(carry, limbs[i], limbs[4 + i], &r[i]);
        if (i == 1) kept = carry;
    }
    for (int i = 0; i < 4; i++) borrow = _subborrow_u64(borrow, r[i], limbs[i], &s[i]);
    // The carry is also an addend.
    unsigned narrow;
    unsigned char last = _addcarry_u32(borrow, -2, borrow, &narrow);
    return s[0] + 3 * s[1] + 5 * s[2] + 7 * s[3] + 11 * carry + 13 * kept + 17 * last + 19 * narrow;
}

// A `long double` lives across each.
__attribute__((noinline)) static long double kept(long double x, unsigned char *area) {
    long double first = x * x, second = x + 1;
    u64 any;
    _rdrand64_step(&any);
    first = first * second + x;
    _fxsave64(area);
    second = second * first + x;
    _fxrstor64(area);
    first = first * second + x;
    _mm_empty();
    return first + second;
}

int main(void) {
    __m128 value = _mm_set_ss(half);
    for (unsigned mode = 0; mode < 4; mode++) {
        _MM_SET_ROUNDING_MODE(mode << 13);
        volatile int rounded = _mm_cvtss_si32(_mm_set_ss(half));
        printf("%d %x\n", rounded, _MM_GET_ROUNDING_MODE());
    }
    _MM_SET_ROUNDING_MODE(0);

    unsigned processor;
    u64 before = __rdtsc(), after = __rdtscp(&processor);
    printf("%d %d\n", after > before && after - before < 1ull << 34, (int)(_xgetbv(0) & 7));

    u64 any = 0, next;
    unsigned short small;
    for (int i = 0; i < 64; i++) {
        while (!_rdrand64_step(&next)) {}
        any |= next;
    }
    while (!_rdrand16_step(&small)) {}
    printf("%llx %d\n", any, _readfsbase_u64() == (u64)pthread_self());

    // Bit 21 is one that a program may change and that arithmetic leaves alone.
    u64 flags = __readeflags();
    __writeeflags(flags ^ 1 << 21);
    printf("%llx\n", (__readeflags() ^ flags) & 1 << 21);

    static _Alignas(64) unsigned char area[4096];
    _xsave64(area, 3);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    _xrstor64(area, 3);
    _fxsave64(area);
    printf("%x %x %g\n", _MM_GET_ROUNDING_MODE(), *(unsigned *)(area + 24) & 0xff80, value[0]);
    _MM_SET_ROUNDING_MODE(0);
    for (int i = 0; i < 9; i++) printf("%Lg\n", kept(half + i, area));
    printf("%llx %llx\n", chains(0), chains(0x80));
}
