// Choices with a hint, which become branches, taken both ways.
#include <stdio.h>

#define CHOICE(name, type)                                                                  \
    __attribute__((noinline)) type name(type a, type b) {                                   \
        type product = a * b, sum = a + b;                                                  \
        type first = __builtin_expect(a < b, 0) ? product : a;                              \
        return __builtin_expect(first != 6, 1) ? first : sum;                               \
    }
CHOICE(bytes, unsigned char)
CHOICE(words, int)
CHOICE(longs, long long)
CHOICE(doubles, double)

__attribute__((noinline)) unsigned wrapping(unsigned count) {
    unsigned position = 0, total = 0;
    while (count--) {
        position = __builtin_expect(position == 99, 0) ? 0 : position + 1;
        total += position;
    }
    return total;
}

int main(void) {
    for (int a = 1; a < 5; a++)
        for (int b = 1; b < 5; b++) printf("%d %d %lld %g\n", bytes(a, b), words(a, b), longs(a, b), doubles(a, b));
    printf("%u\n", wrapping(1000));
}
