#include "gpu.h"
struct Pair { double tag, weight; };
CALL double weigh(int count, ...) {
  __builtin_va_list list, again;
  __builtin_va_start(list, count);
  __builtin_va_copy(again, list);
  double sum = __builtin_va_arg(again, int);
  while (count--) { int n = __builtin_va_arg(list, int); Pair p = __builtin_va_arg(list, Pair); sum += n * p.weight + p.tag; }
  return sum;
}
KERNEL variadic(double *out) { out[gid()] = weigh(2, gid(), Pair{1, 0.5}, 3, Pair{-2, 8}); }
KERNEL dynamic(i64 *out) {
  int n = gid() + 1;
  volatile i64 *squares = (i64 *)__builtin_alloca(8 * n);
  for (int i = 0; i < n; i++) squares[i] = i * i;
  for (int i = 0; i < n; i++) out[gid()] += squares[i];
}
struct Table { int entries[8]; };
CALL int look_up(const Table *table, int i) { return table->entries[i & 7]; }
KERNEL grid_constant(const __attribute__((grid_constant)) Table table, int *out) { out[gid()] = look_up(&table, gid()); }
KERNEL warp(u32 *out) {
  u32 lane = threadIdx.x, *o = out + 5 * lane;
  o[0] = __nvvm_match_any_sync_i32(~0u, lane % 3);
  o[1] = __nvvm_redux_sync_add(lane * lane, ~0u);
  o[2] = __nvvm_shfl_sync_idx_i32(~0u, lane * 7, 31 - lane, 31);
  o[3] = __nvvm_vote_all_sync(~0u, lane < 31) + 2 * __nvvm_vote_any_sync(~0u, lane == 5);
  o[4] = __nvvm_bar0_popc(lane % 4 == 0);
}
