// AltiVec intrinsics: predicate compares as values and as branches, splat immediates and
// constants built from them, saturation, packing, permutes, shifts and aligned memory access.
#include <altivec.h>
#include <stdio.h>
#include <string.h>
#define NOINLINE __attribute__((noinline))
typedef vector signed char SB; typedef vector unsigned char UB;
typedef vector signed short SH; typedef vector unsigned short UH;
typedef vector signed int SW; typedef vector unsigned int UW;
typedef vector float VF;
static volatile SW input[4] = {{0x7f80017e, -2, 0x12345678, -0x7fff8000}, {0x0180ff7f, 0x7fffffff, -0x12345678, 5},
                               {0x7f80017e, 3, 0x12345678, 9}, {0, 0, 0, 0}};
static volatile VF reals[4] = {{1.5f, -2.5f, 100, 0}, {2, 3, 101, 0.25f}, {1.5f, __builtin_nanf(""), -7, -0.0f}, {-9, -8, 4, -1}};
static volatile int one = 1;

NOINLINE void show_bytes(const char *name, const void *p) {
  printf("%s ", name);
  for (int i = 0; i < 16; i++) printf("%02x", ((const unsigned char *)p)[i]);
  puts("");
}
#define SHOW(e) do { __typeof__(e) r_ = e; show_bytes(#e, &r_); } while (0)
#define PREDICATES(T) \
  NOINLINE void predicates_##T(T a, T b) { \
    printf(" %d%d%d%d%d%d%d%d%d%d%d%d", vec_all_eq(a, b), vec_all_ne(a, b), vec_all_gt(a, b), vec_all_ge(a, b), vec_all_lt(a, b), \
           vec_all_le(a, b), vec_any_eq(a, b), vec_any_ne(a, b), vec_any_gt(a, b), vec_any_ge(a, b), vec_any_lt(a, b), vec_any_le(a, b)); \
    if (vec_all_gt(a, b)) putchar('G'); \
    if (!vec_any_eq(a, b)) putchar('N'); \
    if (vec_any_lt(a, b) && !vec_all_lt(a, b)) putchar('M'); \
  }
PREDICATES(SB) PREDICATES(UB) PREDICATES(SH) PREDICATES(UH) PREDICATES(SW) PREDICATES(UW) PREDICATES(VF)

#define SPLAT(T, n) { SHOW(vec_xor((T)zero, vec_splats((__typeof__(((T){0})[0]))(n)))); }
NOINLINE void splats(SW zero) {
  SHOW(vec_add((SB)zero, vec_splat_s8(-16))); SHOW(vec_add((SH)zero, vec_splat_s16(15))); SHOW(vec_add(zero, vec_splat_s32(-1)));
  SHOW(vec_add((UB)zero, vec_splat_u8(7))); SHOW(vec_add((UH)zero, vec_splat_u16(-9))); SHOW(vec_add((UW)zero, vec_splat_u32(13)));
  SPLAT(SB, 16) SPLAT(SB, 31) SPLAT(SB, -17) SPLAT(SB, -128) SPLAT(SH, 30) SPLAT(SH, -31) SPLAT(SH, 0x0101) SPLAT(SH, 0x0f00)
  SPLAT(SH, 0x7fff) SPLAT(SW, 27) SPLAT(SW, -32) SPLAT(UW, 0x80000000) SPLAT(SW, 0x7fffffff) SPLAT(SW, 0x00050005) SPLAT(UW, 0xfff0ffff)
}
NOINLINE void integer(SW a, SW b, SW c) {
  SHOW(vec_adds((SB)a, (SB)b)); SHOW(vec_subs((UH)a, (UH)b)); SHOW(vec_adds(a, b)); SHOW(vec_addc((UW)a, (UW)b));
  SHOW(vec_avg((UB)a, (UB)b)); SHOW(vec_avg((SH)a, (SH)b)); SHOW(vec_max((SB)a, (SB)b)); SHOW(vec_min((UW)a, (UW)b)); SHOW(vec_abss((SH)a));
  SHOW(vec_mule((SB)a, (SB)b)); SHOW(vec_mulo((UH)a, (UH)b)); SHOW(vec_mladd((SH)a, (SH)b, (SH)c)); SHOW(vec_mradds((SH)a, (SH)b, (SH)c));
  SHOW(vec_msum((UB)a, (UB)b, (UW)c)); SHOW(vec_msums((SH)a, (SH)b, c)); SHOW(vec_sum4s((SB)a, b)); SHOW(vec_sums(a, b));
  SHOW(vec_pack(a, b)); SHOW(vec_packs((SH)a, (SH)b)); SHOW(vec_packsu(a, b)); SHOW(vec_unpackh((SB)a)); SHOW(vec_unpackl((SH)a));
  SHOW(vec_mergeh((SB)a, (SB)b)); SHOW(vec_mergel((SH)a, (SH)b)); SHOW(vec_splat((SB)a, 13)); SHOW(vec_splat((SH)b, 2)); SHOW(vec_splat(a, 3));
  SHOW(vec_perm((UB)a, (UB)b, (UB)c)); SHOW(vec_sld(a, b, 5)); SHOW(vec_sel(a, b, (UW)c)); SHOW(vec_nor(a, b)); SHOW(vec_andc(a, b));
  SHOW(vec_rl((UB)a, (UB)b)); SHOW(vec_sl((UH)a, (UH)b)); SHOW(vec_sr((UW)a, (UW)b)); SHOW(vec_sra((SH)a, vec_and((UH)b, vec_splat_u16(15))));
  SHOW(vec_cmpgt((SB)a, (SB)b)); SHOW(vec_cmplt((UH)a, (UH)b)); SHOW(vec_cmpeq(a, c));
}
NOINLINE void floating(VF a, VF b) {
  SHOW(vec_madd(a, b, a)); SHOW(vec_nmsub(a, b, b)); SHOW(vec_max(a, b)); SHOW(vec_abs(a)); SHOW(vec_floor(a)); SHOW(vec_ceil(a));
  SHOW(vec_trunc(a)); SHOW(vec_cts(a, 2)); SHOW(vec_ctu(b, 1)); SHOW(vec_ctf(vec_cts(a, 3), 1)); SHOW(vec_cmpge(a, b)); SHOW(vec_cmpb(a, b));
}
int main(void) {
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) {
      SW a = input[i], b = input[j];
      predicates_SB((SB)a, (SB)b); predicates_UB((UB)a, (UB)b); predicates_SH((SH)a, (SH)b); predicates_UH((UH)a, (UH)b);
      predicates_SW(a, b); predicates_UW((UW)a, (UW)b); predicates_VF(reals[i], reals[j]);
      printf(" %d%d%d\n", vec_any_nan(reals[i]), vec_all_numeric(reals[j]), vec_all_in(reals[i], reals[j]));
    }
  splats(input[3]);
  integer(input[0], input[1], input[2]);
  integer(input[1], input[2], input[0]);
  floating(reals[0], reals[1]);
  _Alignas(16) int memory[12];
  for (int i = 0; i < 12; i++) memory[i] = i * one;
  vec_st(input[0], 35 * one, memory);
  vec_ste(input[1], 4 * one, memory);
  SHOW(vec_ld(7 * one, memory)); SHOW(vec_ld(16, memory + 4));
  return 0;
}
