// Whether an exchange succeeds is read from its flags only where the program asks just that.
#include <stdio.h>

#define SWAP __sync_val_compare_and_swap
#define FOR_TYPE(T, name)                                                                                   \
    __attribute__((noinline)) int same_##name(T *p, T a, T b) { return SWAP(p, a, b) == a; }                \
    __attribute__((noinline)) int other_##name(T *p, T a, T b) { return SWAP(p, a, b) == b; }               \
    __attribute__((noinline)) int less_##name(T *p, T a, T b) { return SWAP(p, a, b) < a; }                 \
    __attribute__((noinline)) int zero_##name(T *p, T a, T b) { return SWAP(p, 0, b) != 0; }                \
    __attribute__((noinline)) int one_##name(T *p, T a, T b) { return SWAP(p, 1, b) == 1; }                 \
    __attribute__((noinline)) int unlike_##name(T *p, T a, T b) { return SWAP(p, 1, b) == 0; }              \
    __attribute__((noinline)) int low_##name(T *p, T a, T b) { return (char)SWAP(p, a, b) == (char)a; }     \
    static void try_##name(void) {                                                                          \
        int (*const all[])(T *, T, T) = {same_##name, other_##name,  less_##name, zero_##name,              \
                                         one_##name,  unlike_##name, low_##name};                           \
        const T values[] = {0, 1, -1, (T)0x100000101};                                                      \
        for (int f = 0; f < 7; f++, puts(""))                                                               \
            for (int i = 0; i < 64; i++) {                                                                  \
                T held = values[i % 4];                                                                     \
                int answer = all[f](&held, values[i / 4 % 4], values[i / 16]);                              \
                printf("%d:%ld ", answer, (long)held);                                                      \
            }                                                                                               \
    }

FOR_TYPE(signed char, byte)
FOR_TYPE(short, half)
FOR_TYPE(int, word)
FOR_TYPE(long, whole)

int main(void) {
    try_byte();
    try_half();
    try_word();
    try_whole();
}
