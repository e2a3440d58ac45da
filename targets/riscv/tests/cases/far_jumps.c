// Branches and jumps over more than the 1 MiB that `j` reaches, forwards and backwards.
#include <stdio.h>
static volatile int limit = 5;

int main(void) {
  int sum = 0;
  for (int i = 0; i < limit; i++) {
    if (i & 1) asm volatile("tail 1f\n.zero 1100000\n1: addi %0, %0, 100" : "+r"(sum) : : "t1");
    printf("%d ", sum += i);
  }
  puts("");
}
