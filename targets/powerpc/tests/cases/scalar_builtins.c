// The scalar builtins of XL C and GCC that qemu can run, for POWER8 and later.
#include <stdio.h>
#include <string.h>
typedef unsigned long long u64;
static volatile u64 numbers[] = {0, 1, 0x1234567890abcdef, -2, 0x0000000099990081, 0x3031323334353637};
static volatile double reals[] = {0.0, -2.5, 3.75, 1e300, 0x1p-1060, __builtin_inf()};
static u64 hash;

static void mix(u64 number) { hash = (hash ^ number) * 0x100000001b3 ^ hash >> 31; }
static void mix_real(double real) {
  u64 bits = 0;
  if (real == real) memcpy(&bits, &real, 8);
  mix(bits);
}
static u64 low_word(double real) {
  u64 bits;
  memcpy(&bits, &real, 8);
  return (unsigned)bits;
}
#define EACH(statement) \
  hash = 0; \
  for (volatile int i = 0; i < 36; i++) { \
    u64 a = numbers[i / 6], b = numbers[i % 6], cell[2] = {a, b}; \
    double x = reals[i / 6], y = reals[i % 6]; \
    statement; \
  } \
  printf("%s %llx\n", #statement, hash);
#define INTEGER(expression) EACH(mix(expression))
#define REAL(expression) EACH(mix_real(expression))

int main(void) {
  INTEGER(__builtin_ppc_popcntb(a))
  INTEGER(__builtin_ppc_cmpb(a, b))
  INTEGER(__builtin_ppc_mulhd(a, b) + __builtin_ppc_mulhdu(a, b) + __builtin_ppc_mulhw(a, b) + __builtin_ppc_mulhwu(a, b))
  INTEGER(__builtin_ppc_rlwnm(a, b, 0x00fff000))
  INTEGER(__builtin_ppc_rlwimi(a, b, 7, 0xf00000ff))
  INTEGER(__builtin_ppc_rldimi(a, b, 13, 0x0000ffffff000000))
  INTEGER(__builtin_cbcdtd(a) + __builtin_cdtbcd(b) + __builtin_addg6s(a, b))
  INTEGER(__builtin_ppc_load2r((void *)cell) + __builtin_ppc_load4r((void *)cell) + __builtin_ppc_load8r(cell + 1))
  EACH(__builtin_ppc_store2r(b, (void *)cell); mix(cell[0]); __builtin_ppc_store4r(b, (void *)cell); __builtin_ppc_store8r(a, cell + 1); mix(cell[0] + cell[1]))
  EACH(while (!__builtin_ppc_stdcx((void *)cell, __builtin_ppc_ldarx((void *)cell) + b)); mix(cell[0]))
  EACH(while (!__builtin_ppc_stwcx((void *)cell, __builtin_ppc_lwarx((void *)cell) + b)); mix(cell[0]))
  EACH(while (!__builtin_ppc_sthcx((void *)cell, __builtin_ppc_lharx((void *)cell) + b)); mix(cell[0]))
  EACH(while (!__builtin_ppc_stbcx((void *)cell, __builtin_ppc_lbarx((void *)cell) + b)); mix(cell[0] + __builtin_ppc_stdcx((void *)cell, 0)))
  EACH(__builtin_ppc_trap(a * 0); __builtin_ppc_trapd(hash); __builtin_ppc_tw(a, a, 24); __builtin_ppc_tdw(a, ~a, 4))
  EACH(__builtin_ppc_dcbfl(cell); __builtin_ppc_dcbtt(cell); __builtin_ppc_dcbtstt(cell))
  EACH(__builtin_ppc_mtspr(256, a & 255); mix(__builtin_ppc_mfspr(256)))
  EACH(__builtin_ppc_stfiw((void *)cell, __builtin_ppc_fctiw(x)); mix(cell[0]))
  INTEGER(low_word(__builtin_ppc_fctid(x)) + low_word(__builtin_ppc_fctudz(y)) + low_word(__builtin_ppc_fctuwz(y)))
  REAL(__builtin_ppc_fcfud(x) + __builtin_ppc_fcfid(y))
  REAL(__builtin_ppc_fmsub(x, y, 3) + __builtin_ppc_fnmadd(x, 2, y) + __builtin_ppc_fnabs(x))
  REAL(__builtin_ppc_fmsubs(x, y, 3) + __builtin_ppc_fnmadds(x, 2, y) + __builtin_ppc_fnabss(x) + __builtin_ppc_fsels(x, y, 1))
  INTEGER((int)(100 * __builtin_ppc_fre(i + 6.7)) + (int)(10 * __builtin_ppc_frsqrte(i + 6.7)) + (int)(10 * __builtin_ppc_fres(i + 2.7f)))
  REAL(__builtin_ppc_maxfl(x, y, 1.0, -x) + __builtin_ppc_minfs((float)x, (float)y, 2.0f, 1e9f) + __builtin_ppc_maxfe((long double)x, (long double)y, 1.0L, 2.0L))
  EACH(__builtin_ppc_mtfsb1(30); mix(low_word(__builtin_ppc_mffs()) & 3); __builtin_ppc_mtfsfi(7, 1); mix(low_word(__builtin_ppc_mffs()) & 3); __builtin_ppc_mtfsb0(31))
#ifdef __HTM__
  // qemu fails each transaction as it begins.
  INTEGER(__builtin_tbegin(0) ? __builtin_tend(0) + 7 : __builtin_get_texasru() + __builtin_ttest())
#endif
#ifdef _ARCH_PWR9
  INTEGER(__builtin_ppc_maddhd(a, b, a) + __builtin_ppc_maddhdu(a, b, b) + __builtin_ppc_maddld(a, b, 5))
  INTEGER(__builtin_ppc_setb(a, b) + (low_word(__builtin_ppc_mffsl()) & 3))
  INTEGER(__builtin_ppc_cmpeqb(a, b) * 4 + __builtin_ppc_cmprb(0, a, b) * 2 + __builtin_ppc_cmprb(1, a, b))
  INTEGER(__builtin_ppc_compare_exp_lt(x, y) * 8 + __builtin_ppc_compare_exp_gt(x, y) * 4 + __builtin_ppc_compare_exp_eq(x, y) * 2 + __builtin_ppc_compare_exp_uo(x, y - y))
  INTEGER(__builtin_ppc_extract_exp(x) + __builtin_ppc_extract_sig(y))
  REAL(__builtin_ppc_insert_exp(x, b & 1023))
  INTEGER(__builtin_ppc_test_data_class(x, 0x2a) * 2 + __builtin_ppc_test_data_class((float)y, 0x28))
  INTEGER(__builtin_darn() != __builtin_darn_raw() || __builtin_darn_32())
  EACH(mix(__builtin_amo_ldat((void *)cell, b, 0)); mix(__builtin_amo_lwat((void *)cell, b, 1)); mix(cell[0]))
#endif
#ifdef _ARCH_PWR10
  INTEGER(__builtin_pdepd(a, b) + 3 * __builtin_pextd(a, b) + 5 * __builtin_cfuged(a, b))
  INTEGER(__builtin_cntlzdm(a, b) * 100 + __builtin_cnttzdm(a, b))
#endif
}
