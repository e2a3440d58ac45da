#include <stdio.h>

#include "primes.h"

int main(void) {
    printf("%d primes below 10000\n", count_primes(10000));
    return 0;
}
