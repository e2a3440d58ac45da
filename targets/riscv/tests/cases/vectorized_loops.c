// Loops that clang gives scalable vectors, at lengths on both sides of each vector's.
#include <stdint.h>
#include <stdio.h>

#define LOOP __attribute__((noinline))
#define EACH for (int i = 0; i < n; i++)
enum { ROOM = 1024 };
int in[ROOM], order[ROOM], out[ROOM];
float real[ROOM];
uint8_t bytes[ROOM], pixels[ROOM];

LOOP int dot(const int *a, const int *b, int n) { int sum = 0; EACH sum += a[i] * b[i]; return sum; }
LOOP int narrow_dot(const int8_t *a, int n) { int sum = 0; EACH sum += a[i] * a[i + 1]; return sum; }
LOOP void reverse(int *restrict to, const int *a, int n) { EACH to[i] = a[n - 1 - i]; }
LOOP void recurrence(int *restrict to, const int *a, int n) { int last = 9; EACH to[i] = a[i] + last, last = a[i]; }
LOOP void swap_colours(uint8_t *restrict to, const uint8_t *a, int n) {
    EACH to[3 * i] = a[3 * i + 2], to[3 * i + 1] = a[3 * i + 1] + 1, to[3 * i + 2] = a[3 * i];
}
LOOP void strided(int *restrict to, const int *a, long n) { EACH to[i * 11] = a[i * 9]; }
LOOP void gather(int *restrict to, const int *a, const int *at, int n) { EACH to[i] = a[at[i]]; }
LOOP void divide(int *restrict to, const int *a, int n) { EACH if (a[i]) to[i] = 1000 / a[i]; }
LOOP int last_above(const int *a, int n) { int found = -1; EACH if (a[i] > 3) found = i; return found; }
LOOP int any_equal(const int *a, int n) { int found = 0; EACH if (a[i] == 7) found = 1; return found; }
LOOP int greatest(const int *a, int n) { int most = -99; EACH most = a[i] > most ? a[i] : most; return most; }
LOOP int find(int wanted) { for (int i = 0; i < ROOM; i++) if (in[i] == wanted) return i; return -1; }
LOOP float magnitude(const float *a, int n) { float sum = 0; EACH sum += __builtin_fabsf(a[i]); return sum; }
LOOP int last_value(int *a, int n) { int value = 0; EACH a[i] = value = a[i] * 3 + i; return value; }
LOOP void overlap(int *to, const int *a, int n) { EACH to[i] = a[i] + i; }

static void show(void) {
    unsigned hash = 0;
#pragma clang loop vectorize(disable)
    for (int i = 0; i < ROOM; i++) hash = hash * 31 + out[i] + pixels[i], out[i] = i;
    printf("%x ", hash);
}

int main(void) {
    unsigned seed = 1;
    for (int i = 0; i < ROOM; i++) {
        seed = seed * 1103515245 + 12345;
        in[i] = (int)(seed >> 16) % 23 - 11, order[i] = seed >> 22, real[i] = in[i] * 0.25f, bytes[i] = seed >> 13;
    }
    for (int n = 0; n < 70; n++) {
        printf("%d %d %d ", dot(in, in + 3, n), narrow_dot((int8_t *)bytes, n), last_above(in, n));
        printf("%d %d %d %g ", any_equal(in, n), greatest(in, n), find(n - 20), magnitude(real, n));
        reverse(out, in, n), show();
        recurrence(out, in, n), show();
        swap_colours(pixels, bytes, n), show();
        strided(out, in, n), show();
        gather(out, in, order, n), show();
        divide(out, in, n), show();
        overlap(out + n % 11, out, n), show();
        printf("%d\n", last_value(out, n));
    }
}
